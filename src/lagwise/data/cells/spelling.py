"""How people write numbers, dates and column names. The patterns suit both Python's and polars' engines."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

Kind = Literal["blank", "missing", "number", "date", "clock", "text"]
Mark = Literal["point", "comma"]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


MISSING = {""} | _words(
    "na n/a n.a. n.a n/d n.d. nd nan -nan nat null none nil missing #n/a #na #nv <na> \\n - -- --- . .. ... ? "
    "无 無 缺失 缺 없음 결측"
)
TRUTHS = dict.fromkeys(_words("true yes y 是 예"), "1") | dict.fromkeys(_words("false no n 否 아니오"), "0")
UNITS = r"(?:us|nt|hk|[acrs])?\$|[€£¥₩₹₽₺₫฿元円원%]|usd|eur|gbp|cny|rmb|krw|jpy|twd|chf|cad|aud|inr|kr\.?|zł"
DASHES = "[−–—‐]"
_EXPONENT = r"(?:e[+-]?[0-9]+)?"
UNSIGNED = {  # groups of three, or India's groups of two
    mark: rf"(?:(?:[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2}})*(?:[{group} '’][0-9]{{3}})+|[0-9]+)(?:{point}[0-9]*)?"
    rf"|{point}[0-9]+){_EXPONENT}"
    for mark, point, group in (("point", r"\.", ","), ("comma", ",", r"\."))
}
SAP_PERIOD = r"0?[0-5]?[0-9]\.(?:19|20)[0-9]{2}"  # a month, week or fiscal period, then its year
DOTTED_MONTH = rf"(?:19|20)[0-9]{{2}}\.(?:0?[1-9]|1[0-2]|0[01][0-9])|{SAP_PERIOD}"
# Statistical offices put letters after a number, such as p for provisional, and marks in the place of one.
FLAGS = r"(?: [bcdefnprsuz]{1,3}| ?\([a-z]{1,3}\)| ?\[[a-z0-9 ]{1,9}\]| ?[*†‡]+)+"
WITHHELD = r":(?: ?[a-z]{1,3})?|\[[a-z]\]|\((?:[dsx]|na|nm)\)|\*+|[/·]|n\.?[ep]\.|k\. ?a\.?|s\.o\."
NEGLIGIBLE = r"\(z\)|\[low\]|tr|trace|~0"
UNIT_WORD = r"[^\W0-9_][^0-9 ]{0,11}[23*]?|°[cf]?"

_MONTH_NAMES = (  # English, German, French, Spanish, Portuguese, Italian, Dutch and Chinese
    "jan january januar jän jänner janv janvier ene enero janeiro gen gennaio januari 一月",
    "feb february februar fév févr février febrero fev fevereiro febbraio februari 二月",
    "mar march mär mrz märz mars marzo março mrt maart 三月",
    "apr april avr avril abr abril aprile 四月",
    "may mai mayo maio mag maggio mei 五月",
    "jun june juni juin junio junho giu giugno 六月",
    "jul july juli juil juillet julio julho lug luglio 七月",
    "aug august août ago agosto augustus 八月",
    "sep sept september septembre septiembre set setembro settembre 九月",
    "oct october okt oktober octobre octubre out outubro ott ottobre 十月",
    "nov november novembre noviembre novembro 十一月",
    "dec december dez dezember déc décembre dic diciembre dezembro dicembre 十二月",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
MONTH_ABBREVIATIONS = tuple(names[:3].title() for names in _MONTH_NAMES)
MONTH_WORD = r"[a-zäéûç]{3,}|[一二三四五六七八九十]+月"
FILLERS = (
    r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b|\b(?:of|de|week ending|w/[ce])\b"
    r"|(?:星期|周|週)[一二三四五六日天]|[월화수목금토일]요일|\([월화수목금토일]\)|[fc]y|第|\[[^\]]*\]|\([epr]\)|\*+$"
)
CLOCK = (
    r"(?P<early>上午|下午|오전|오후)? ?(?P<hour>[0-9]{1,2})(?:[:时時点시] ?(?P<minute>[0-9]{2})[分분]?|[时時点시])"
    r"(?:[: ]?(?P<second>[0-9]{2})秒?초?(?:[.,](?P<fraction>[0-9]+))?)? ?(?P<late>[ap])?(?:\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>[0-9]{2}):?(?P<minutes>[0-9]{2})?)?$"
)
QUARTER, HALF, WEEK = "quarter|quartal|trimestre|trim|qtr|q|季度|季|분기", "h|s", "week|wk|[ck]?w|周|週|주차?"
CHINESE_QUARTERS = {f"{word}季": f"{number}季" for number, word in enumerate("一二三四", 1)}
NUMBERED_PERIOD = r"(?i)^(?:d|t|w|wk|week|day|month|period)[_ ]?([0-9]+)$"
EXCEL_DAY_ZERO = "1899-12-31"  # the date of a cell that holds only a time of day
DATE_MARKS = "st|nd|rd|th|[mt年月日号份度년월일]"

FISCAL_NAMES = _words("fy fiscalyear fiscalyr financialyear finyear gj geschäftsjahr exercice ejercicio 财年 회계연도")
YEAR_NAMES = FISCAL_NAMES | _words("year years yr yyyy jahr année annee año ano anno jaar 年 年份 年度 년 년도 연도")
YEAR_LABEL = (
    r"(?i)(?:fy|cy|gj)? ?(?:19|20)[0-9]{2}(?:[-/](?:20)?(?:1[3-9]|[2-9][0-9])|\.0|年度?|년)?"
    r"|(?:fy|gj) ?'?(?:20)?[0-9]{2}(?:[-/](?:20)?[0-9]{2})?"
)
ORDINAL_NAMES = _words("doy dayofyear yday yearday julianday julian jday ordinalday")
PERIOD_NAMES = _words("period per periode période periodo período fiscalperiod postingperiod fiscalmonth 期 期间 기간")
PERIOD_WORD = "p|pd|per|periode?|période|per[ií]odo|fp"
PART_NAMES = {
    "month": _words("month months mon mo mm monat mois mes mês mese 月 月份 월"),
    "quarter": _words("quarter quarters qtr quartal trimestre 季度 季 분기"),
    "week": _words("week wk weekno weeknumber isoweek woche kw semaine semana 周 週 周次 주 주차"),
    "day": _words("day dy dd tag jour dia día 日 일"),
    "hour": _words("hour hr stunde heure hora 时 時 小时 小時 시"),
    "minute": _words("minute 分钟 분"),
}
DATE_NAMES = _words(
    "date datetime timestamp time datum fecha data dt 日期 时间 時間 年月 날짜 일자 일시 시간 연월 년월"
)
STEP_NAMES = _words("ds t step period periode timestep 期 期间 기간")
CALENDAR_NAMES = YEAR_NAMES.union(*PART_NAMES.values(), _words("weekday dayofweek dow season holiday 星期 요일"))
ID_NAMES = _words(
    "id uniqueid series sku item product part article store shop branch region country city customer code key dept "
    "department category brand site location warehouse meter sensor ticker symbol "
    "地区 地區 门店 門店 商品 产品 產品 编号 編號 代码 城市 지역 매장 상품 제품 품목 코드 지점"
)
NOTE_NAMES = _words("note notes comment comments remark remarks memo bemerkung 备注 備註 비고 메모")
TOTAL_WORD = (
    r"(?:grand |sub-? ?|sous-)?tota(?:ls?|le|al|ux)(?: g[eé]n[eé]ral| geral| complessivo)?|eindtotaal"
    r"|(?:zwischen|gesamt)summe|gesamt|insgesamt|(?:gesamt|teil)?ergebnis|(?:overall )?result|razem|celkem|toplam"
    r"|totalt|totaal|итого?|всего|общий итог|合计|总计|小计|汇总|合計|總計|総計|小計|합계|총합계|총계|소계"
)
SUM_WORD = "sum|summe|suma|somme|somma"  # a pivot starts the name of a measure with one, as in Sum of Qty
TOTAL = rf"(?i)^(?:{TOTAL_WORD})\b|\b(?:{TOTAL_WORD}|{SUM_WORD}):?$"

_NUMBER = re.compile(rf"[(+-]? ?(?:{UNSIGNED['point']}|{UNSIGNED['comma']}|inf(?:inity)?) ?[)-]?")
_USUAL = re.compile(r"(?P<number>-?[0-9]+(?:\.[0-9]+)?)|(?:19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}(?:[ T][0-9:]{8})?")
_FLAGGED = re.compile(rf"(?:[<≤] ?)?(.*?[0-9])(?:{FLAGS})?")
_NO_NUMBER = re.compile(f"{WITHHELD}|{NEGLIGIBLE}")
_FISCAL_YEAR = r"(?P<year>[0-9]{4}|[0-9]{1,2})(?:[-/](?P<next>[0-9]{4}|[0-9]{2}))?"
_NUMBERED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:fy|gj|y|year)? ?'?{_FISCAL_YEAR}[-/._, ]*(?:{PERIOD_WORD})\.? ?(?P<part>[0-9]{{1,3}})",
        rf"(?:{PERIOD_WORD})\.? ?(?P<part>[0-9]{{1,3}})[-/._, ]+(?:fy|gj)? ?'?{_FISCAL_YEAR}",
        rf"(?:fy|gj|y|year) ?'?{_FISCAL_YEAR}[-/._, ]*(?:m|month) ?(?P<part>[0-9]{{1,2}})",
        r"(?:fy)? ?(?P<year>[0-9]{4})[-/](?P<next>[0-9]{4}|[0-9]{2})[-_, ]*q(?P<part>[1-4])",
        r"q(?P<part>[1-4])[-_, ]+(?:fy)? ?(?P<year>[0-9]{4})[-/](?P<next>[0-9]{4}|[0-9]{2})",
    )
]
_DATE_NUMBER = "[0-9]{1,2}|1[0-9]{2}|(?:1[5-9]|2[0-9])[0-9]{2}"
_PLAINLY_POINTED = re.compile(r"-?[0-9]{1,3}\.[0-9]{1,2}")
_MARKS = {mark: re.compile(pattern) for mark, pattern in UNSIGNED.items()}


def plain(text: str) -> str:
    """Lower case, with full-width characters and odd spaces made ordinary."""
    return re.sub(DASHES, "-", unicodedata.normalize("NFKC", text).lower()).strip()


@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    """A column name without case, punctuation or a bracketed unit."""
    return re.sub(r"\(.*\)|[\W_]", "", plain(name))


@lru_cache(maxsize=4096)
def named_like_id(name: str) -> bool:
    words = re.findall(r"[^\W_]+", plain(re.sub(r"([a-z])([A-Z])", r"\1 \2", name)))
    return key_of(name) in ID_NAMES or (len(words) > 1 and words[-1] in ("id", "code", "key", "no", "nr", "nbr"))


def month_number(name: str) -> int | None:
    text = plain(name).rstrip(".")
    match = re.fullmatch("(0?[1-9]|1[0-2]) ?[月월]份?", text)
    return int(match[1]) if match else MONTHS.get(text)


@lru_cache(maxsize=256)
def edge_named(text: str) -> Literal["start", "end"] | None:
    """Whether a column's name, or a date's own words, say that the date starts or ends its period."""
    words = plain(re.sub(r"([a-z])([A-Z])", r"\1 \2", text)).replace("_", " ")
    if re.search(r"\b(?:start\w*|begin\w*|commenc\w*|w/?c|début|inicio|week of)\b|beginn|anfang|开始|開始|시작", words):
        return "start"
    return "end" if re.search(r"\b(?:end(?:ing|ed)?|w/?e|fin|weekending)\b|ende\b|结束|結束|종료", words) else None


def kind_of(cell: str | None) -> Kind:
    """What a cell looks like. Reading it is stricter."""
    if usual := _USUAL.fullmatch(cell or ""):
        return "number" if usual["number"] else "date"
    text = plain(cell or "")
    if text in MISSING:
        return "missing" if text else "blank"
    if _NUMBER.fullmatch(text) or _NUMBER.fullmatch(bare := re.sub(UNITS, "", text).strip()) or bare == "-":
        return "number"
    if _NO_NUMBER.fullmatch(text):
        return "missing"
    if not re.search("[0-9]", text):
        return "text"
    if numbered_period(text):
        return "date"
    flagged = _FLAGGED.fullmatch(text)
    text, clocks = re.subn(CLOCK, "", re.sub(FILLERS, "", text))
    if clocks and text.strip() in ("", EXCEL_DAY_ZERO):
        return "clock"
    if _is_date(text) and not re.search("[²³]$|^[0-9]+[.,][0-9]+ ?[a-z]$", cell or ""):  # 13 m³ and 12.3 t are amounts
        return "date"
    return "number" if flagged and _NUMBER.fullmatch(flagged[1]) else "text"


def numbered_period(text: str) -> re.Match[str] | None:
    """The year and the part of a label such as FY24 P01."""
    text = unicodedata.normalize("NFKC", text)
    return next(filter(None, (pattern.fullmatch(text) for pattern in _NUMBERED)), None)


def _is_date(text: str) -> bool:
    if re.fullmatch(r" ?[0-9]{4} ?[年년]?度?|[0-9]{8}(?:t[0-9]{4,6}z?|[t ]*)|[0-9]{4}[-/][0-3][0-9]{2}", text):
        return True
    for word, digits in CHINESE_QUARTERS.items():
        text = text.replace(word, digits)
    tokens = re.findall(r"[0-9]+|[^\W0-9_]+|[^-./,_ '’]", text.replace("年", "年 "))
    parts = [token for token in tokens if token in MONTHS or re.fullmatch(_DATE_NUMBER, token)]
    marks = [token for token in tokens if re.fullmatch(f"(?:{QUARTER}|{HALF}|{WEEK}|{DATE_MARKS})+", token)]
    return len(parts) in (2, 3) and len(parts) + len(marks) == len(tokens) and any(map(str.isdigit, parts))


def mark_shown(cells: Iterable[str | None]) -> Mark | None:
    """The decimal mark, if some of these numbers can be read in only one way and they agree."""
    shown = set()
    for cell in dict.fromkeys(cells):
        if cell and _PLAINLY_POINTED.fullmatch(cell):
            shown.add("point")
        elif cell and ("." in cell or "," in cell) and not re.fullmatch(DOTTED_MONTH, cell):
            text = re.sub(UNITS, "", plain(cell)).strip("()+- ")
            if len(marks := [mark for mark, pattern in _MARKS.items() if pattern.fullmatch(text)]) == 1:
                shown.add(marks[0])
    return None if len(shown) != 1 else "point" if "point" in shown else "comma"
