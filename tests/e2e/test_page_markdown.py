"""The page's Markdown: as markdown-it reads it, however it is cut, and harmless."""

import random
import re
from html.parser import HTMLParser

from browser import chunk
from markdown_it import MarkdownIt

pytest_plugins = ["browser"]

DOCUMENTS = [
    "# One\n## Two ##\n###### Six\n####### none\n#none\n\nTitle\n===\nOther\n---\n\n* * *",
    "*a* **b** ***c*** _d_ __e__ ~~f~~ *a **b** c* **a *b* c** *a**b**c* **a*",
    'snake_case_name, 2 * 3 * 4, a*b*c, **(x)**y, *"q"*, **Bold:** text, ** no **',
    "`a` `` a`b `` `*x*` ` open \\*b\\* \\a &amp; &lt; &#65; &#x1F999; &#0; &none; a\\\nb\nc",
    "[a](https://a.test/x_(y)) [*b* `c`](<https://b.test>) [no] [x] (y) <https://c.test/a_b_>",
    "- a\n- b\n  - c\n    1. d\n    2. e\n- f\nlazy\n\nafter",
    "3. a\n\n   more\n\n4. b\n   ```c\n   int x;\n\n     y\n   ```\n5. c\n\n- other",
    "Steps:\n1. a\n2. b\n\nIn\n1999. it began\n\n-\n- x\n\n+1 and -1",
    "> a\nlazy\n>\n> > b\n>\n> - c\n> - d\n\n> ```\n> e\n> ```",
    "````md\n```\ninner\n```\n````\n~~~\n*a* <b>\n~~~\n\n    indented\n\n    code\n\n``` a ` b",
    "Text\n| a | b | c |\n|:--|:-:|--:|\n| `x\\|y` | **2** | |\n| 1 | 2 | 3 | 4 |\n\na|b\n-|-\n1|2",
    "a | b\n\n| a | b |\n|---|\n\n<b onclick=x>no</b> <!-- c --> 歪🦙\r\nnext\r\n\r\n- x\r\n",
    "- a\n\t- b\n\t\t- c\n\n```py\nnever closed",
]

# Shows each text in pieces of `step` characters, and returns the markup that results.
RENDER = """async ([texts, step]) => {
    const { MarkdownView } = await import("/web/markdown/view.js");
    return texts.map((text) => {
        const view = new MarkdownView();
        for (let end = step; end < text.length; end += step) view.show(text.slice(0, end));
        view.show(text);
        return view.element.innerHTML;
    });
}"""


def render(page, texts, step=10**9):
    return page.tab.evaluate(RENDER, [texts, step])


class Outline(HTMLParser):
    """The tags and words of some markup, without what is a matter of presentation."""

    def __init__(self, markup):
        super().__init__()
        self.parts = []
        markup = re.sub(r"<figcaption>.*?</figcaption>|</?(figure|div)\b[^>]*>", "", markup)
        self.feed(re.sub(r"</?p>", "\n", markup))
        self.close()

    def handle_starttag(self, tag, attrs):
        values = dict(attrs)
        alignment = re.search("center|right", values.get("class", "") + values.get("style", ""))
        self.parts.append(
            (tag, values.get("href"), values.get("start", "1"), alignment and alignment[0])
        )

    def handle_startendtag(self, tag, attrs):
        self.handle_starttag(tag, attrs)

    def handle_endtag(self, tag):
        self.parts.append(f"/{tag}")

    def handle_data(self, data):
        in_code = self.parts[-1:] == [("code", None, "1", None)]
        self.parts += [data.rstrip("\n")] if in_code else data.split()


def test_documents_read_as_in_markdown_it(page):
    reference = MarkdownIt("js-default", {"breaks": True})
    for text, markup in zip(DOCUMENTS, render(page, DOCUMENTS), strict=True):
        assert Outline(markup).parts == Outline(reference.render(text)).parts, text


def test_habits_of_models_are_understood(page):
    nested, broken, bare = render(
        page,
        ["1. a\n  - b", "|a|\n|-|\n|b<br>c|", "(see **https://a.test/b_(c)**, or https://d.test.)"],
    )
    assert nested == '<ol start="1"><li><p>a</p><ul><li><p>b</p></li></ul></li></ol>'
    assert "b<br>c" in broken
    assert re.findall('href="(.*?)"', bare) == ["https://a.test/b_(c)", "https://d.test"]


def test_the_cuts_of_a_stream_leave_no_trace(page):
    pieces = ["\n"] * 8 + [
        "\r\n",
        " ",
        "  ",
        "    ",
        "\t",
        "a",
        "b c",
        "- ",
        "1. ",
        "2",
        "> ",
        "# ",
    ]
    pieces += ["#", "```", "`", "~~~", "|", "|-|", "|a|", "-", "---", "===", "*", "**", "_", "\\"]
    pieces += ["[", "](https://a.test)", "🦙"]
    generator = random.Random(5)
    texts = DOCUMENTS + ["".join(generator.choices(pieces, k=40)) for _ in range(200)]
    whole = render(page, texts)
    for step in (1, 7):
        for text, expected, streamed in zip(texts, whole, render(page, texts, step), strict=True):
            assert streamed == expected, text


def test_long_hostile_text_gives_a_shallow_tree(page):
    units = [
        "*a ",
        "*a _b ",
        "a* ",
        "[",
        "![",
        "]",
        "[a](",
        "[a](<",
        '[a](b "',
        "[a](()",
        "> ",
        "- ",
    ]
    units += ["`a``", "<https://", "https://(", "https://a.", "&#", "\\", " ", "#", " #", "|", "-"]
    units += ["*", "`", "~", "\t", "a|b\n", ">\n", "- a\n ", "\n", "```a"]
    texts = [f"{start}{unit * (30_000 // len(unit))}`x" for unit in units for start in ("", "# a")]
    texts += ["*a " * 20_000 + "b* " * 20_000, "[" * 20_000 + "](https://a.test)" * 20_000]
    texts += ["".join("`" * n + "a" for n in range(400)), "|a" * 20_000 + "\n" + "|-" * 20_000]
    depth = page.tab.evaluate(
        """async (texts) => {
            const { parseBlocks } = await import("/web/markdown/blocks.js");
            const depth = (nodes = []) =>
                nodes.reduce((most, node) => Math.max(most, 1 + depth(node.children)), 0);
            const parse = (text) => parseBlocks(text.split("\\n")).map((block) => block.node);
            return Math.max(...texts.map((text) => depth(parse(text))));
        }""",
        texts,
    )
    assert depth < 100


def test_text_never_becomes_markup_and_nothing_is_fetched(page):
    tags = '<img src=x onerror="alert(1)"><script>alert(2)</script><a href="/">a</a>'
    links = [
        "javascript:alert(3)",
        "JavaScript&#58;x",
        "data:text/html,x",
        "/v1/models",
        "//a.test",
    ]
    page.exchange(
        tags,
        "\n\n".join(
            [tags, f"```{tags}\n{tags}\n```", f"|{tags}|\n|-|", "<javascript:alert(4)>"]
            + [f"[link]({address})" for address in links]
            + ['![picture](https://a.test/p.png?secret) [x](https://a.test/"onclick="y "title")']
        ),
    )
    assert page.questions.inner_text() == tags
    assert page.text.inner_text().count(tags) == 3
    assert page.tab.locator("#turns :is(img, script, [onerror], [onclick])").count() == 0
    assert page.tab.locator("#turns a").evaluate_all(
        "links => links.map(a => [a.text, a.host, a.rel, a.title === a.getAttribute('href')])"
    ) == [[text, "a.test", "noopener noreferrer", True] for text in ("picture", "x")]


def test_growing_text_keeps_the_selection_and_code_is_copied(page):
    page.send("Go")
    page.feed(chunk(content="```c\nint a;\n"))
    page.text.locator("code").select_text()
    page.feed(chunk(content="\tb < 1;\n```\nDone"), chunk("stop"), close=True)
    page.wait_for_reply()
    assert page.tab.evaluate("getSelection().toString()").startswith("int a;")

    page.button("Copy code").click()
    assert page.tab.evaluate("navigator.clipboard.readText()") == "int a;\n\tb < 1;"

    # As on a page that came over plain HTTP from another machine.
    page.tab.evaluate(
        """() => {
            window.clipboard = navigator.clipboard;
            Object.defineProperty(navigator, "clipboard", {});
        }"""
    )
    page.button("Copy reply").click()
    assert page.tab.evaluate("clipboard.readText()") == "```c\nint a;\n\tb < 1;\n```\nDone"
