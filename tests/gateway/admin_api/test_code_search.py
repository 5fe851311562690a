from tests.api import refusal


def test_only_a_super_admin_filters_the_map_by_a_customer_code(api):
    assert api.admin("sa", "GET", "identity-map?customer_id=CUST-0001").json()["results"]
    for code in ("CUST-0001", "CUST-9999"):
        response = api.admin("pa", "GET", f"identity-map?customer_id={code}")
        assert refusal(response) == (403, "forbidden")
