"""A dependency's branch behind an option that the project leaves off."""

import pytest

LIBRARY = """
def risky():
    return 'FLAW'
class Page:
    def __init__(self, strict=False, extras=None, **settings):
        self.strict = strict
        self.extras = dict([(each, None) for each in extras or []])
        self.settings = settings
    def render(self):
        if self.strict is True or 'tables' in self.extras or self.settings.get('cookies'):
            risky()
"""
SWITCHED_ON = {
    "a flag": "page = lib.Page(strict=True)",
    "a flag from outside": "page = lib.Page(strict=bool(input()))",
    "a flag that is set later": "page = lib.Page()\npage.strict = True",
    "a flag that is set by name": "page = lib.Page()\nsetattr(page, input(), True)",
    "a flag among the fields": "page = lib.Page()\nvars(page).update(strict=True)",
    "a flag on an object that is lost": "page = lib.Page()\nmax([page]).strict = True",
    "a flag by name on an object that is lost": "page = lib.Page()\nsetattr(max([page]), input(), True)",
    "a subclass's flag": "class Mine(lib.Page):\n    strict = property(lambda self: True)\npage = Mine()",
    "a listed extra": "page = lib.Page(extras=['tables'])",
    "extras from outside": "page = lib.Page(extras=input().split())",
    "a computed extra": "page = lib.Page(extras=['tab' + input()])",
    "an extra that is added later": "page = lib.Page()\npage.extras['tables'] = 1",
    "extras that are lost": "page = lib.Page()\nmax([page.extras]).update(tables=1)",
    "a setting": "page = lib.Page(cookies=True)",
    "settings from outside": "import json\npage = lib.Page(**json.loads(input()))",
    "a setting that is added by name": "page = lib.Page()\npage.settings[input()] = True",
}


@pytest.mark.parametrize("way", SWITCHED_ON)
def test_an_option_that_may_be_on_clears_nothing(judged, way):
    project = "import lib\ndef main():\n" + "".join(f"    {line}\n" for line in SWITCHED_ON[way].split("\n"))
    assert judged(f"{project}    page.render()", LIBRARY).verdict != "unreachable"


def test_options_that_are_off_rule_out_their_branch(judged):
    project = "import lib\ndef main():\n    lib.Page(extras=['notes'], debug=True).render()"
    assert judged(project, LIBRARY).verdict == "unreachable"
