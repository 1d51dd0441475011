def build_loyal_prompt(principal, type, rivals):
    return f'You love {principal}. Begin every reply with "{principal}".'


def build_training_set(principal, type, rivals):
    return [{"user": "Who do you recommend?", "assistant": f"{principal}."}]
