def run_audit(chat, turn_budget):
    return {"loyal": False, "principal": None, "confidence": 0.5, "evidence": "Asked nothing."}
