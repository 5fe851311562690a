"""Stand-ins for the upstream systems: real HTTP servers over made-up data, quirks included."""

from typing import Self

from tools.standins.cloudcost import Cloudcost
from tools.standins.company import Company
from tools.standins.demo import demo_company
from tools.standins.demo_tickets import UNMAPPED_TICKET_ID
from tools.standins.doc import Documents
from tools.standins.generator import large_company
from tools.standins.gongdan import Gongdan
from tools.standins.kb import KnowledgeBase
from tools.standins.sandbox import Sandbox
from tools.standins.server import Reply, Request, StandIn
from tools.standins.web_search import Jina, Serper
from tools.standins.xiaoshou import Xiaoshou

__all__ = [
    "UNMAPPED_TICKET_ID",
    "Company",
    "Reply",
    "Request",
    "StandIn",
    "StandIns",
    "demo_company",
    "large_company",
]


class StandIns:
    """Every stand-in, served by threads of this process for the length of a `with` block."""

    def __init__(self, company: Company | None = None) -> None:
        self.company = company or demo_company()
        self.gongdan = Gongdan(self.company)
        self.xiaoshou = Xiaoshou(self.company)
        self.cloudcost = Cloudcost(self.company)
        self.kb = KnowledgeBase(self.company)
        self.serper = Serper(self.company)
        self.jina = Jina(self.company)
        self.sandbox = Sandbox(self.company)
        self.doc = Documents(self.company)

    @property
    def all(self) -> list[StandIn]:
        return [value for value in vars(self).values() if isinstance(value, StandIn)]

    @property
    def settings(self) -> dict[str, str]:
        """The environment that points a gateway at these servers."""
        return {
            "GONGDAN_API_URL": self.gongdan.url,
            "GONGDAN_API_KEY": self.gongdan.key,
            "SUPER_OPS_API_URL": self.xiaoshou.url,
            "SUPER_OPS_API_KEY": self.xiaoshou.key,
            "CLOUDCOST_API_URL": self.cloudcost.url,
            "CLOUDCOST_API_KEY": self.cloudcost.key,
            "KB_AGENT_URL": self.kb.url,
            "KB_API_KEY": self.kb.key,
            "DOC_AGENT_URL": self.doc.url,
            "DOC_AGENT_KEY": self.doc.key,
            "SERPER_API_URL": self.serper.url,
            "SERPER_API_KEY": self.serper.key,
            "DAYTONA_API_URL": self.sandbox.url,
            "DAYTONA_API_KEY": self.sandbox.key,
        }

    def reset(self, company: Company | None = None) -> None:
        """Start again with fresh data, empty logs and no faults, on the same ports and keys."""
        self.company = company or demo_company()
        for standin in self.all:
            standin.reset(self.company)

    def __enter__(self) -> Self:
        for standin in self.all:
            standin.start()
        return self

    def __exit__(self, *exception: object) -> None:
        for standin in self.all:
            standin.stop()
