"""The MCP server of the cases, on stdio: `server.py shop|fleet [LOG]`. It appends each call that succeeds to LOG."""

import inspect
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Record = dict[str, Any]

CUSTOMERS: list[Record] = [
    {"id": 17, "name": "Marta Quill", "city": "Tartu", "email": "marta@example.com", "last_order": 5120},
    {"id": 23, "name": "Idris Vane", "city": "Cork", "email": "idris@example.com", "last_order": 5344},
    {"id": 31, "name": "Noor Halden", "city": "Ghent", "email": "noor@example.com", "last_order": 5471},
]
ORDERS: list[Record] = [
    {"id": 5120, "sku": "KT-40", "quantity": 3, "status": "shipped", "carrier": "Pelican Post"},
    {"id": 5344, "sku": "LM-12", "quantity": 7, "status": "packing", "carrier": "Brisk Freight"},
    {"id": 5471, "sku": "CH-88", "quantity": 2, "status": "delivered", "carrier": "Otter Express"},
]
PRODUCTS: list[Record] = [
    {"sku": "KT-40", "name": "copper kettle", "price": 64, "in_stock": 12},
    {"sku": "LM-12", "name": "reading lamp", "price": 29, "in_stock": 0},
    {"sku": "CH-88", "name": "folding chair", "price": 43, "in_stock": 156},
]
DRIVERS: list[Record] = [
    {"name": "Selma Roake", "phone": "555-0142", "vehicle": "V-204", "licence_expires": 2031},
    {"name": "Tobias Wren", "phone": "555-0177", "vehicle": "V-319", "licence_expires": 2029},
    {"name": "Amara Dunne", "phone": "555-0109", "vehicle": "V-452", "licence_expires": 2033},
]
VEHICLES: list[Record] = [
    {"id": "V-204", "model": "Heron van", "mileage_km": 81450, "depot_id": 3, "state": "in service"},
    {"id": "V-319", "model": "Badger truck", "mileage_km": 152300, "depot_id": 8, "state": "broken down"},
    {"id": "V-452", "model": "Lynx pickup", "mileage_km": 9870, "depot_id": 5, "state": "in service"},
]
DEPOTS: list[Record] = [
    {"id": 3, "town": "Bergen", "manager": "Olga Fenn", "free_bays": 14},
    {"id": 5, "town": "Porto", "manager": "Rui Castell", "free_bays": 0},
    {"id": 8, "town": "Graz", "manager": "Petra Lind", "free_bays": 27},
]


def find(records: list[Record], key: str, wanted: object) -> Record:
    for record in records:
        if str(record[key]).lower() == str(wanted).lower():
            return record
    raise LookupError(f"nothing has the {key} {wanted}")


def change(what: str) -> str:
    return f"Done: {what}"


def find_customer(name: str) -> Record:
    """Looks up a customer by full name."""
    return find(CUSTOMERS, "name", name)


def get_order(order_id: int) -> Record:
    """Returns an order."""
    return find(ORDERS, "id", order_id)


def get_product(sku: str) -> Record:
    """Returns a product."""
    return find(PRODUCTS, "sku", sku)


def cancel_order(order_id: int) -> str:
    """Cancels an order."""
    return change(f"cancelled {get_order(order_id)['id']}")


def restock(sku: str, quantity: int) -> str:
    """Orders more of a product from its supplier."""
    return change(f"restocked {quantity} of {get_product(sku)['sku']}")


def lookup_driver(full_name: str) -> Record:
    """Gives the record of a driver."""
    return find(DRIVERS, "name", full_name)


def vehicle_details(vehicle_id: str) -> Record:
    """Gives the record of a vehicle."""
    return find(VEHICLES, "id", vehicle_id)


def depot_details(depot_id: int) -> Record:
    """Gives the record of a depot."""
    return find(DEPOTS, "id", depot_id)


def book_repair(vehicle_id: str) -> str:
    """Books a vehicle into the workshop."""
    return change(f"booked {vehicle_details(vehicle_id)['id']}")


def move_vehicle(vehicle_id: str, depot_id: int) -> str:
    """Moves a vehicle to another depot."""
    return change(f"moved {vehicle_details(vehicle_id)['id']} to {depot_details(depot_id)['id']}")


TOOLBOXES: dict[str, list[Callable[..., object]]] = {
    "shop": [find_customer, get_order, get_product, cancel_order, restock],
    "fleet": [lookup_driver, vehicle_details, depot_details, book_repair, move_vehicle],
}
TOOLS = {tool.__name__: tool for tool in TOOLBOXES[sys.argv[1]]}


def declaration(tool: Callable[..., object]) -> Record:
    properties = {
        name: {"type": "integer" if parameter.annotation is int else "string"}
        for name, parameter in inspect.signature(tool).parameters.items()
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": tool.__name__, "description": tool.__doc__, "inputSchema": schema}


def call(params: Record) -> Record:
    try:
        result = TOOLS[params["name"]](**params.get("arguments", {}))
    except (LookupError, TypeError) as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}
    for path in sys.argv[2:]:
        with Path(path).open("a") as log:
            print(json.dumps(params), file=log)
    return {"content": [{"type": "text", "text": result if isinstance(result, str) else json.dumps(result)}]}


def answer(request: Record) -> Record:
    match request["method"]:
        case "initialize":
            about = {"name": sys.argv[1], "version": "1"}
            return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
        case "tools/list":
            return {"result": {"tools": [declaration(tool) for tool in TOOLS.values()]}}
        case "tools/call":
            return {"result": call(request["params"])}
        case _:
            return {"error": {"code": -32601, "message": "no such method"}}


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer(message)}), flush=True)
