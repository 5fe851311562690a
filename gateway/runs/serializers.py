"""The shapes of the API's bodies, for its schema and its browsable pages."""

from rest_framework import serializers

from gateway.rest.serializers import AnswerSerializer, CallSerializer, CapabilitySerializer, Shape
from gateway.runs.models import MAX_STEPS, Origin, RunState, StepState


class ContextSerializer(Shape):
    ticket_id = serializers.CharField(required=False)
    customer_id = serializers.IntegerField(required=False)


class SelectionSerializer(Shape):
    context = ContextSerializer(required=False)  # type: ignore[assignment]


class WishSerializer(SelectionSerializer):
    request = serializers.CharField(required=False, initial="show my open tickets")
    actions = serializers.ListField(child=CallSerializer(), required=False, max_length=MAX_STEPS)


class ExecuteSerializer(Shape):
    confirmed = serializers.BooleanField(required=False)


class ActionSerializer(Shape):
    tool = serializers.CharField()
    display_name = serializers.CharField()
    params = serializers.DictField()
    record = serializers.CharField(allow_null=True)
    requires_confirmation = serializers.BooleanField()
    state = serializers.ChoiceField(StepState.values)
    result = AnswerSerializer(allow_null=True)
    withheld = serializers.CharField(allow_null=True)
    error = serializers.DictField(allow_null=True)


class PossibleSerializer(Shape):
    tool = serializers.CharField()
    display_name = serializers.CharField()
    examples = serializers.ListField(child=serializers.CharField())


class RunSerializer(Shape):
    id = serializers.UUIDField()
    state = serializers.ChoiceField(RunState.values)
    reason = serializers.CharField(allow_null=True)
    origin = serializers.ChoiceField(Origin.values)
    request = serializers.CharField(allow_null=True)
    requires_confirmation = serializers.BooleanField()
    approval_url = serializers.CharField()
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField(allow_null=True)
    finished_at = serializers.DateTimeField(allow_null=True)
    actions = ActionSerializer(many=True)
    possible = PossibleSerializer(many=True)


class RunSearchSerializer(Shape):
    q = serializers.CharField(required=False, allow_blank=True, max_length=200)
    state = serializers.ChoiceField(RunState.values, required=False, allow_blank=True)


class PlannableSerializer(CapabilitySerializer):
    effect = serializers.CharField()
    requires_confirmation = serializers.BooleanField()
    examples = serializers.ListField(child=serializers.CharField())


class CopilotCapabilitiesSerializer(Shape):
    tools = PlannableSerializer(many=True)
    max_steps = serializers.IntegerField()
    can_execute = serializers.BooleanField()
