READERS = {"ticket_id": "gongdan.get_ticket", "customer_id": "xiaoshou.get_customer"}


def examples_of(key: str) -> list[str]:
    return []
