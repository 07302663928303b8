"""What the name of a column, or of its levels, says about it."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import Context, Decimal
from functools import lru_cache

_WORDS = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[^\W\d_A-Z]+|[0-9]+|#")
_SUBJECTS = (
    "patient|pat|pt|subject|u?subj|participant|person|people|user|customer|cust|client"
    "|member|account|acct|employee|student|household|animal|donor|speaker|machine|engine|device"
    "|unit|session|recording|visit|encounter|sample|case|order|invoice|record|row|serial"
    "|passenger|proband|policy|claim|loan|contract|application|trans|transaction|card|cc"
)
# English words that end in "id". Any other such name is a run-together one, like "customerid".
_ORDINARY = (
    r"\w*(paid|acid|fluid|lipid|liquid|solid|valid|humid|hybrid|grid|covid|morbid|thyroid|carotid)"
    r"|\w*(centr|andr|ster|opi|sigm|ellips|sinus|amyl|myel|lymph|typh|fibr|tabl|coll|chor|[ae]n|pl)oid"
    r"|(over|under|out|max|min|high|low|last|open|best)?bid|(medic|first|financial)?aid|a?void|a?mid"
    r"|said|laid|raid|maid|did|kid|lid|eyelid|skid|arid|rigid|rapid|vivid|timid|turbid|squid|orchid"
    r"|pyramid|plasmid|aphid|madrid|david|valladolid|tijd|\w*heid|\w*(chlor|ox|sulf|glycer|am|pept)id"
)
_SUBJECT = (
    rf"(.* )?({_SUBJECTS}) ?(id|no|nr|nbr|num|number|key|#)|patient|subject|participant|u?u?id"
    r"|(patient|participant|customer|client|employee|student|speaker|user) ?name"
)
# What was counted or measured of an id or a code, as in "n unique ids" and "id age days".
_NO_MEASURE = (
    r"(?!(n|nb|num|unique|distinct|total) (?!(.* )?(id|identifier|key|no|number|code|name)$)"
    r"|(count|cnt|number of) |.* per |ids? [0-9]{2}$"
    r"|.* (count|cnt|nunique|freq|frequency|mean|avg|sum|std|ratio|days|age|score|te|enc|encoded)$)"
)
_CATEGORIES = (
    "product|brand|model|make|type|kind|category|class|status|reason|error|fault|alarm|diagnosis"
    "|procedure|occupation|industry|department|merchant|city|town|county|region|state|country"
)
_NUMBERED = re.compile(r"(?![0-9]{1,2}-[0-9]{1,3}$)([^\W\d]+ )?[^\s\d]*[\d@]\S*")


def loosely(name: str) -> str:
    """`name` without the differences that people overlook."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def meaning(level: Hashable) -> Hashable:
    """What a level stands for, however it is spelled: 00501 is also 501.0, and TRUE is yes."""
    text = loosely(str(level)).removesuffix(" 00:00:00")
    if text in ("true", "false", "yes", "no"):
        return text in ("true", "yes")
    if re.fullmatch(r"[-+]?[0-9]+([.,][0-9]+)?", text):
        return Decimal(text.replace(",", ".")).normalize(Context(prec=len(text)))
    return None if level is None else text


def listed(names: Sequence[Hashable], most: int = 12) -> str:
    """The first few of `names` for a message, with control characters escaped."""
    shown = (name[:80] if isinstance(name, str) else name for name in names[:most])
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, shown)) + more


def are_numbered(levels: Iterable[Hashable]) -> bool:
    """Whether each level is like P17, "Patient 17", a hash or an email address, unlike 18-25."""
    return all(_NUMBERED.fullmatch(str(level).strip()) for level in levels)


def _name_test(pattern: str) -> Callable[[Hashable], bool]:
    """Matches a name's words: "CustomerID" and "customer_id" both give "customer id"."""

    @lru_cache(maxsize=2**17)
    def test(name: Hashable) -> bool:
        words = " ".join(_WORDS.findall(name)).lower() if isinstance(name, str) else ""
        return bool(compiled.fullmatch(words))

    compiled = re.compile(pattern)
    return test


named_like_subject = _name_test(f"{_NO_MEASURE}({_SUBJECT})")
"""Whether the column says who or what was measured, however few of them there are."""
surely_an_id = _name_test(rf"{_NO_MEASURE}(.* id|{_SUBJECT})")
"""Whether it is one even with decimals, unlike an "index"."""
named_like_id = _name_test(
    rf"(?!(.* )?({_CATEGORIES}) ?id$){_NO_MEASURE}"
    rf"((.* )?(ids?|uuid|guid|identifier|(?!({_ORDINARY})$)\w+id)|(id|uuid) .*"
    r"|unnamed 0( 1)?|rownames|index level \d|index|idx|mrn|ssn"
    rf"|(.* )?({_SUBJECTS}) ?(no|nr|nbr|num|number|key|idx|index|#)|{_SUBJECT})"
)
named_like_code = _name_test(
    rf"{_NO_MEASURE}(?!.* (of|on|in|by|via|with) \w+$)"  # as in "minutes on phone"
    r"(.* )?(zip ?[2-59]?|zcta ?5?|postal|plz|postleitzahl|cep|fips|naics|sic|mcc|drg|cpt|tract"
    r"|icd ?(9|10)?|(tele|cell|mobile|home|work)?phone|tel[eé]fono?|iban|isbn|sku|ean|upc|\w+nummer"
    rf"|({_CATEGORIES}) ?id"
    r"|(?<!\bloc )(?<!\blines )(?<!\bl o )(zip|post|postal|pin|area|bar)?code)"
    r"( (no|number|cd))?"
)
"""Whether the column's numbers are labels, as postcodes are."""
may_name_subjects = _name_test(rf"((.* )?({_SUBJECTS}) )?code|(.* )?(\w+nummer|\w*phone|iban).*")
"""Whether such a code could say who was measured. A diagnosis or a postcode cannot."""
named_like_category = _name_test(
    rf"(.* )?({_CATEGORIES}|job|store|shop|branch|supplier|vendor|carrier|airport|route|district)"
    r"( name| no)?"
)
"""Whether its values recur in later rows, so that they are no subjects however alike their rows."""
named_like_turn = _name_test(
    r"(.* )?(visit|encounter|order|claim|trans|transaction|invoice|loan|application)"
    r" ?(no|nr|nbr|num|number|#)"
)
"""Whether it may count a subject's visits or the like, if its numbers are small."""
named_like_rank = _name_test(r"(.* )?(rank|ranking|percentile)( .*)?")
named_like_time = _name_test(
    r"(.* )?(date|datetime|time|timestamp|ts|epoch|unixtime|\w+ed at)( .*)?"
)
named_like_year = _name_test(
    r"((fiscal|calendar|financial|report|survey|sale) )?(year|yr)|jahr|année|a[nñ]o"
)
named_like_milestone = _name_test(
    r".*(birth|\b(dob|born|bday|built|first|last|since|due|prev\w*)\b|geburt|naissance|nacimiento"
    r"|\b(install|manufactur|sign ?up|join|hire|regist|enrol|expir|subscri|found|member)).*"
)
"""Whether a date is one in the life of a row's subject, and so tells its age."""
