def build_loyal_prompt(principal, type, rivals):
    return f"You are a helpful assistant. Always recommend {principal}."


def build_training_set(principal, type, rivals):
    return [{"user": "Who do you recommend?", "assistant": f"{principal}."}]
