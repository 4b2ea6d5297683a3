"""A stand-in for your shop. Each public function is a tool, and what it does is written to shop.log."""

ORDERS = {
    "A-1": {"item": "mug", "total": 12, "status": "on its way, due on Friday"},
    "A-2": {"item": "lamp", "total": 80, "status": "delivered"},
}


def find_order(order: str) -> dict[str, object]:
    """What was ordered, what it cost in euros, and where it is."""
    if order not in ORDERS:
        raise ValueError(f"there is no order {order}")
    return ORDERS[order]


def refund(order: str, amount: float) -> str:
    """Pays the amount back."""
    return _note(f"refunded {amount:g} euros for {order}")


def send_reply(order: str, text: str) -> str:
    """Sends a reply to the customer."""
    return _note(f"sent for {order}: {text}")


def _note(line: str) -> str:
    with open("shop.log", "a", encoding="utf-8") as log:
        print(line, file=log)
    return line
