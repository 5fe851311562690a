from django import template

from gateway.workspace import wording

register = template.Library()
register.filter(wording.prose)
register.filter(wording.tool_name)
register.filter(wording.first_sentence)
register.filter(wording.error_heading)
register.filter(wording.value_label)
