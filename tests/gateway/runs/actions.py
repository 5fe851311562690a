"""The demo's tickets, and actions on them."""

# Demo Robotics' (cust1's). The first is in progress with tech1, the second is pending.
IN_PROGRESS, PENDING = "TK-2026-77E0E4", "TK-2026-9C6222"
IN_PROGRESS_ID = "77e0e4b7-dda8-4435-8f42-c5f44b925dba"
PENDING_ID = "9c622254-42b0-49dc-b89e-7e01349bb134"
# Other customers'. tech1 has the first and not the second.
ACCEPTED, SOMEONE_ELSES = "TK-2026-0670F2", "TK-2026-4ABF17"


def action(tool, /, **params):
    return {"tool": tool, "params": params}


def message(content="On it.", ticket=IN_PROGRESS):
    return action("gongdan.add_message", ticket_id=ticket, content=content)


def new_ticket(**params):
    return action("gongdan.create_ticket", description="It is slow.", platform="taiji", **params)


def read_ticket(ticket=IN_PROGRESS):
    return action("gongdan.get_ticket", ticket_id=ticket)


def move(status, ticket=IN_PROGRESS, **params):
    return action("gongdan.update_status", ticket_id=ticket, status=status, **params)


def states(run):
    return [run["state"], *(step["state"] for step in run["actions"])]
