from django.urls import path

from gateway.workspace import connect, oidc, signin, tools

urlpatterns = [
    path("", tools.my_tools, name="workspace"),
    path("tools/<str:key>", tools.try_tool, name="tool"),
    path("connect", connect.connect, name="connect"),
    path("connect/tokens/<int:pk>/revoke", connect.revoke, name="revoke-token"),
    path("sign-in", signin.sign_in, name="sign-in"),
    path("sign-in/demo", signin.pick_user, name="pick-user"),
    path("oidc/start", oidc.start, name="oidc-start"),
    path("oidc/callback", oidc.callback, name="oidc-callback"),
    path("sign-out", signin.sign_out, name="sign-out"),
]
