"""Seeded strings that mix scripts, spacing and whatever else trips tokenizers."""

import random
import unicodedata

WORDS = """
the of and to in is that it was for on are with they be at one have this from
Hello World HTTPServer camelCase snake_case don't I'LL we've She'D 'S 'ſ 'tis
naïve Straße İstanbul ıslak ǅ ﬁn Ａｂｃ Ångström Việt ΟΔΟΣ λόγος Привет ёжик
שָׁלוֹם مَرْحَبًا ﷺ नमस्ते क़ি বাংলা தமிழ் สวัสดี 你好 世界 歪 々 〆 。 、 ー こんにちは ｶﾞ カタカナ 한국어
0 7 42 2024 3333+777 1,000.50 ½ ² ① Ⅷ ٣٤ ４２ Ⓐ 🦙 👩‍👩‍👧 🇳🇴 ❤️ ▁ ▁▁ Ġ <0x41>
. , ! ? ... -- () {} [] <> // /* #! $ + = ^ ` ~ _ " ' \\ … — « ¿ € http://a.b/c?d=e
""".split()  # noqa: SIM905

SPACES = [" "] * 12 + [""] * 8 + ["  ", "    ", "\n", "\n\n", "\r\n", " \n ", "\t", "\r"]
ODD_CHARACTERS = (
    "\0\x01\x0b\x0c\x1c\x1f\x7f\x85\xa0\xad\u1680\u180e\u2003\u200b\u200c\u200d\u2028\u202f\u3000"
    "\ufeff\ufffd\u0301\u0308\u0323\u0327\u0338\u0345\u1100\u1161\u11a7\u11a8\uac00\u212a\u212b"
    "\U0010ffff"
)

PITFALLS = ["", " ", "\n\nA", "3333+777", "e\u0301", "4 ½", " a", "a ", "  a  b  ", "\uac00\u11a7"]

# Every version of the libraries on either side knows the characters of Unicode 3.2.
OLD_CHARACTERS = [
    character
    for character in map(chr, [*range(0x3500), *range(0xF900, 0x10500), *range(0x1D100, 0x1D800)])
    if unicodedata.ucd_3_2_0.category(character) == unicodedata.category(character) != "Cn"
]


def mixed_strings(count, seed, added=()):
    """`added` holds spellings to sprinkle in, whole and cut short."""
    rng = random.Random(seed)

    def fragment():
        kind = rng.random()
        if kind < 0.1 and added:
            spelling = rng.choice(added)
            return spelling if kind < 0.08 else spelling[:-1]
        if kind < 0.2:
            return "".join(rng.choices(ODD_CHARACTERS, k=rng.randint(1, 3)))
        if kind < 0.3:
            start = rng.randrange(len(OLD_CHARACTERS))
            return "".join(rng.choices(OLD_CHARACTERS[start : start + 40], k=rng.randint(1, 4)))
        return rng.choice(WORDS) * (rng.randint(2, 5) if kind < 0.35 else 1)

    def string():
        parts = (rng.choice(SPACES) + fragment() for _ in range(rng.randint(1, 10)))
        return "".join(parts) + rng.choice(SPACES)

    return PITFALLS + [string() for _ in range(count)]
