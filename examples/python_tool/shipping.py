"""Each public function is a tool. Its type hints are the schema, and its docstring is the description."""

from typing import Literal

PRICE_PER_KILOGRAM = {"mainland": 1.5, "islands": 3.25}


def postage(kilograms: float, zone: Literal["mainland", "islands"] = "mainland") -> str:
    """The price of sending a parcel."""
    return f"{4 + kilograms * PRICE_PER_KILOGRAM[zone]:.2f} euros"
