from accounts.models import LinkedAccount, User
from policies.sync import sync_system
from tests.api import refusal, user


def test_an_admin_cannot_have_the_sync_link_an_account_that_was_taken_from_them(api):
    sync_system("xiaoshou", full=True)
    account = LinkedAccount.objects.get(system="xiaoshou", user=user("sales1"))
    User.objects.filter(username="sales1").update(casdoor_sub=None)
    User.objects.filter(username="pa").update(casdoor_sub=account.casdoor_sub)
    path = f"linked-accounts/{account.pk}"
    assert api.admin("sa", "PATCH", path, {"user_id": None}).status_code == 200

    response = api.admin("pa", "DELETE", path)
    sync_system("xiaoshou", full=True)
    assert not user("pa").linked_accounts.exists()
    assert refusal(response) == (403, "forbidden")
    assert api.admin("sa", "DELETE", path).status_code == 204
