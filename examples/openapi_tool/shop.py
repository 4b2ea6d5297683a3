"""An ordinary FastAPI app, which knows nothing of crewkit."""

from fastapi import FastAPI, HTTPException
from pydantic import BaseModel, Field

app = FastAPI(title="Shop")


class Order(BaseModel):
    carrier: str
    arrives: str
    refunded: float = 0


class Refund(BaseModel):
    amount: float = Field(gt=0, description="In euros")


ORDERS = {1042: Order(carrier="Heron Post", arrives="Thursday")}


@app.get("/orders/{number}")
def get_order(number: int) -> Order:
    """Look up an order by its number."""
    if number not in ORDERS:
        raise HTTPException(404, "There is no such order.")
    return ORDERS[number]


@app.post("/orders/{number}/refunds")
def refund(number: int, request: Refund) -> Order:
    """Pay money back to the customer."""
    order = get_order(number)
    order.refunded += request.amount
    return order
