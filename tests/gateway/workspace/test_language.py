import pytest

from accounts.tokens import issue_token
from tests.api import user

CHINESE = {"headers": {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}}


@pytest.mark.parametrize(
    ("path", "english", "chinese"),
    [
        ("/", "Read one support ticket in full", "按编号或 ID 查看一张工单的完整信息。"),
        ("/tools/gongdan.get_ticket", "number, or its id.", "工单编号或 ID。"),
        ("/tools/no.such", "You may not use this tool.", "您无权使用该工具。"),
        ("/no-such-page", "There is no such page.", "页面不存在。"),
        ("/admin/accounts/role/", "Permission admin", "权限管理员"),
        ("/admin/accounts/user/", "Add user", "添加用户"),
    ],
)
def test_a_page_is_in_the_browsers_language(visit, path, english, chinese):
    in_chinese, in_english = visit("sa", **CHINESE).get(path).text, visit("sa").get(path).text
    assert (chinese in in_chinese, english in in_chinese) == (True, False)
    assert (chinese in in_english, english in in_english) == (False, True)


def test_a_result_has_chinese_labels_over_the_same_columns_and_data(visit):
    typed = {"status": "CLOSED"}
    text = visit("ops1", **CHINESE).post("/tools/gongdan.search_tickets", typed).text
    assert '<option value="CLOSED" selected>已关闭</option>' in text
    assert '<thead><tr>\n    <th scope="col">工单编号' in text
    assert '<span class="badge info">已关闭</span>' in text
    assert "&quot;status&quot;: &quot;CLOSED&quot;" in text


def test_a_wrong_value_is_marked_at_its_box(visit):
    typed = {"status": "CLOSED", "limit": "0"}
    text = visit("ops1", **CHINESE).post("/tools/gongdan.search_tickets", typed).text
    assert text.count("此值无效。") == 1
    assert text.index('id="in-limit"') < text.index("此值无效。")


def test_the_api_stays_in_english_for_a_chinese_browser_and_after_one(visit, client):
    browser, role = visit("sa", **CHINESE), "/api/admin/roles/customer"
    bearer = {"Authorization": f"Bearer {issue_token(user('sa'), scopes=['admin'], name='admin')}"}
    assert "still hold this role" in browser.delete(role).text
    assert "我的工具" in browser.get("/").text
    assert "still hold this role" in client.delete(role, headers=bearer).text
