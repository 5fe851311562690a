"""A made-up asset register for `connectors/assets.yaml`. It prints its settings, then serves."""

import threading
from contextlib import suppress

from tools.standins.company import Company, Record
from tools.standins.server import Refusal, Reply, Request, Routes, StandIn

CUSTOMERS = {"CUST-0001": "Demo Robotics", "CUST-0002": "Demo Freight", "CUST-0003": "Demo Bank"}
TECHNICIANS = [
    {"id": 1, "name": "Demo Technician One", "sso_id": "demo-tech1"},
    {"id": 2, "name": "Demo Technician Two", "sso_id": None},
]


class AssetRegister(StandIn):
    def reset(self, company: Company) -> None:
        super().reset(company)
        self.devices: dict[int, Record] = {}
        for number in range(120):
            self.add_device(f"Scanner {number + 1}", list(CUSTOMERS)[number % 3], number % 2 + 1)
        self.repairs: list[Record] = [
            {
                "id": number,
                "device_id": number,
                "note": "Replaced the roller.",
                "cost": 10.1,
                "currency": "EUR" if number % 2 else "USD",
            }
            for number in range(1, 61)
        ]

    def add_device(self, name: str, code: str, technician: int | None = None) -> Record:
        number = max(self.devices, default=0) + 1
        self.devices[number] = {
            "id": number,
            "name": name,
            "status": "active",
            "price": 450,
            "customer": {"code": code, "name": CUSTOMERS.get(code)},
            "technician_id": technician,
            "unlock_pin": "0000",
        }
        return self.devices[number]

    def answer(self, request: Request) -> Reply:
        is_known = request.headers.get("X-Api-Key") == self.key
        return super().answer(request) if is_known else Reply(401, {"error": "unknown key"})

    def routes(self) -> Routes:
        return {
            "GET /v1/technicians": lambda request: TECHNICIANS,
            "GET /v1/models": lambda request: [{"name": "Scanner", "warranty_years": 2}],
            "GET /v1/devices": self.list_devices,
            "POST /v1/devices": self.register,
            "GET /v1/devices/{}": self.device,
            "POST /v1/devices/{}/retire": self.retire,
            "GET /v1/repairs": self.list_repairs,
            "GET /v1/repairs/summary": self.summary,
        }

    def list_devices(self, request: Request) -> Record:
        status = request.query.get("status")
        rows = [row for row in self.devices.values() if status in (None, row["status"])]
        page, size = int(request.query.get("page", 1)), int(request.query.get("per_page", 20))
        return {"items": rows[(page - 1) * size : page * size], "total": len(rows)}

    def register(self, request: Request) -> Reply:
        return Reply(201, self.add_device(request.fields["name"], request.fields["customer_code"]))

    def device(self, request: Request, number: str) -> Record:
        if int(number) not in self.devices:
            raise Refusal(404, {"error": "no such device"})
        return self.devices[int(number)]

    def retire(self, request: Request, number: str) -> Record:
        device = self.device(request, number)
        if device["status"] == "retired":
            raise Refusal(409, {"error": "already retired"})
        device["status"] = "retired"
        return device

    def list_repairs(self, request: Request) -> Record:
        rest = [row for row in self.repairs if row["id"] > int(request.query.get("after", 0))]
        rows = rest[: int(request.query.get("limit", 20))]
        return {"data": rows, "meta": {"next": rows[-1]["id"] if rows != rest else None}}

    def summary(self, request: Request) -> Record:
        return {"total_cost": round(sum(row["cost"] for row in self.repairs), 2)}


if __name__ == "__main__":
    register = AssetRegister(Company())
    register.start()
    print(f"export ASSETS_API_URL={register.url} ASSETS_API_KEY={register.key}", flush=True)
    with suppress(KeyboardInterrupt):
        threading.Event().wait()
