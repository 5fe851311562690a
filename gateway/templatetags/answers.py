from django import template

from gateway.workspace.answers import lay_out

register = template.Library()
register.filter(lay_out)
