"""What admins may set about the systems and tools that the registry describes."""

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from tools import shapes
from tools.registry import registry


class System(models.Model):
    key = models.CharField(_("key"), primary_key=True, max_length=50)
    is_enabled = models.BooleanField(_("enabled"), default=True)
    auto_map = models.BooleanField(
        _("map automatically"),
        default=True,
        help_text=_("Sync by itself, and map an unknown record when it is first seen."),
    )
    last_sync = models.DateTimeField(_("last sync"), null=True, blank=True, editable=False)

    class Meta:
        verbose_name = _("system")
        verbose_name_plural = _("systems")
        ordering = ["key"]

    def __str__(self) -> str:
        return self.key

    def clean(self) -> None:
        if self._state.adding and self.key not in registry().systems:
            raise ValidationError(_("No adapter or connector declares %s.") % self.key)

    @property
    def is_configured(self) -> bool:
        return self.key in registry().clients


class Tool(models.Model):
    key = models.CharField(_("key"), primary_key=True, max_length=100)
    is_enabled = models.BooleanField(_("enabled"), default=True)
    requires_confirmation = models.BooleanField(
        _("needs approval"),
        default=False,
        help_text=_("A call waits until the person approves it on a page of the gateway."),
    )

    class Meta:
        verbose_name = _("tool")
        verbose_name_plural = _("tools")
        ordering = ["key"]

    def __str__(self) -> str:
        return self.key

    def clean(self) -> None:
        if self._state.adding and self.declared is None:
            raise ValidationError(_("No adapter or connector declares %s.") % self.key)

    @property
    def declared(self) -> shapes.Tool | None:
        """None once its connector is gone. The row stays, so that its grants are not lost."""
        return registry().tools.get(self.key)
