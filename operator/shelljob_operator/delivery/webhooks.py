"""Adapts Apprise's generic webhooks for an alert's messages.

A plain `http://` or `https://` URL becomes a webhook that is sent JSON. A webhook keeps the query parameters of its
URL, which Apprise would drop. A JSON webhook also gets the alert events as fields, unless its URL chooses its own
fields.
"""

import re
from urllib.parse import unquote

from apprise import Apprise, AppriseAsset, NotifyBase
from apprise.plugins.custom_form import NotifyForm
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.custom_xml import NotifyXML

from ..api.values import Json

# An ordinary web URL, such as `https://example.com/hook?key=1`.
_PLAIN_URL = re.compile(r"http(?P<secure>s?)://(?P<authority>[^\s/?#]+)(?P<rest>[^\s#]*)(#\S*)?", re.IGNORECASE)
# Apprise knows the `https://` URLs of these services. If it does not recognise a URL with one of their hosts or paths,
# the URL is mistyped or cut short, and the service would not understand a generic webhook's JSON. An example of such a
# host is `hooks.slack.com`.
_SERVICE_HOSTS = re.compile(
    r"""(^|\.)(
        slack(-gov)?\.com | discord(app)?\.com | guilded\.gg | chat\.googleapis\.com | ntfy\.sh
        | logic\.azure\.\w+ | (power|apps)platform\.[\w.]+ | webhook\.office\.com
        | webexapis\.com | api\.ciscospark\.com | inbots\.zoom\.us | cliq\.zoho(cloud)?\.[\w.]+ | api\.flock\.com
        | ryver\.com | open\.larksuite\.com | qyapi\.weixin\.qq\.com | webhooks\.t2bot\.io
        | alert\.victorops\.com | signals\.firehydrant\.com | squadcast\.com | xmatters\.com | amonit\.dev
        | api\.spike\.sh
    )$""",
    re.VERBOSE,
)
# The path of a Slack, Discord or incident.io webhook on any host, such as `/services/T012/B345/token`.
_SERVICE_PATHS = re.compile(r"/services/T\w+/B\w+/|/api/webhooks/\d{17,}/|/v2/alert_events/http/")
_LOGIN_OPTIONS = ("user", "pass", "password", "port")  # Apprise reads these too, but lists them for no service


def objection_to(url: str) -> str | None:
    """Returns an error phrase if an `http(s)://` URL looks like a mistyped URL of Slack or the like, or else None.

    Call this only for a URL that Apprise has not recognised. Such a URL is otherwise used as a generic webhook.
    """
    if not (parts := _PLAIN_URL.fullmatch(url)):
        return None
    host = parts["authority"].rpartition("@")[2].partition(":")[0].lower()
    if not (_SERVICE_HOSTS.search(host) or _SERVICE_PATHS.match(parts["rest"])):
        return None
    return (
        "looks like the URL of a service that Apprise knows, but is not a valid one: "
        "copy it again, or start it with jsons:// to post plain JSON"
    )


def load_plain(url: str, asset: AppriseAsset) -> NotifyBase | None:
    """Returns a JSON service that posts to a plain `http://` or `https://` URL, or None for any other URL."""
    if not (parts := _PLAIN_URL.fullmatch(url)) or objection_to(url):
        return None
    # A redirect can turn the POST into a GET, which would succeed without the message.
    service = Apprise.instantiate(f"json{parts['secure']}://{parts['authority']}?redirect=no", asset)
    if service is not None:
        service.fullpath = parts["rest"]  # as it was written, since a signature may cover the path and the query
    return service


def keep_query(service: NotifyBase, url: str) -> None:
    """Makes a JSON, XML or form webhook send the parameters of its URL that are not Apprise's options.

    Apprise would drop them.
    """
    if not isinstance(service, NotifyJSON | NotifyXML | NotifyForm):
        return
    options = {*service.template_args, *_LOGIN_OPTIONS}

    def is_option(parameter: str) -> bool:
        name = unquote(parameter.partition("=")[0]).lower()
        return name in options or name.startswith(("+", " ", "-", ":"))

    if kept := [parameter for parameter in url.partition("?")[2].split("&") if parameter and not is_option(parameter)]:
        service.fullpath += "?" + "&".join(kept)


def with_fields(service: NotifyBase, fields: Json) -> dict[str, object]:
    """Returns the attributes to set on a JSON webhook so that it also posts these fields, or {} for other services.

    The result is also {} if the webhook's URL adds, renames or removes fields, because its receiver expects exactly the
    fields that the URL chooses.
    """
    if not isinstance(service, NotifyJSON) or service.payload_extras:
        return {}
    events = [{name: value for name, value in event.items() if name != "reached"} for event in fields["events"]]
    return {"payload_extras": fields | {"events": events}}
