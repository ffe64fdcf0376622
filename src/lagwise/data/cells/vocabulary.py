"""The words by which planners name measures, versions and documents."""

import re
from functools import lru_cache

from lagwise.data.cells.spelling import plain

QUANTITY = (
    r"qty|quantit\w*|units?|volumes?|pcs|pieces|cases|demand|sold|menge|stück|absatz|anzahl|qté|cantidad|unidades"
    r"|quantidade|aantal|pezzi|数量|销量|銷量|수량|판매량"
)
MONEY = (
    r"values?|revenues?|sales|amount|turnover|net|gross|profit|margin|costs?|spend|total|usd|eur|gbp|[$€£¥]|umsatz"
    r"|wert|betrag|erlös|ca|montant|valeur|ventes|ventas|vendas|importe?o?|valore?|omzet|金额|金額|销售额|銷售額|금액|매출액?"
)
RATE = r"prices?|rates?|preis|prix|precio|prezzo|preço|avg|average|mean|per|%|stock|inventory|balance|单价|단가"
ACTUAL = (
    r"actuals?|acts?|a|history|hist|ist|réel|reel|réalisé|real|reale|realizado|consuntivo|werkelijk|realisatie"
    r"|实际|實際|実績|실적"
)
PLANNED = (
    r"budget\w*|bud|bdg|b|plan\w*|forecasts?|fcst|fcast|fc|f|targets?|outlook|le|aop|projected|projection|soll|prognose"
    r"|prévisions?|prévu|presupuesto|previsión|previsto|pronóstico|orçamento|orçado|previsione|begroting"
    r"|预算|預算|予算|计划|計劃|計画|预测|預測|계획|예산|전망"
)
MEASURE_COLUMN = (
    r"key ?figures?|measures?|measure names?|kpis?|values|data|kennzahl(?:en)?|werte|mesures?|medidas?|指标|指標|지표"
)
PRODUCT = r"skus?|items?|products?|parts?|articles?|materials?|artikel\w*|produ[ck]?i?to?s?|商品|产品|產品|상품|품목"
ORDER = r"orders?|ordered|auftrag\w*|bestell\w*|commande|pedido|ordine|订单\w*|訂單\w*|주문\w*"
DOCUMENT = (
    rf"{ORDER}|invoices?|receipts?|transactions?|txn|tickets?|documents?|doc|shipments?|deliver(?:y|ies)|po|so"
    r"|rechnung\w*|beleg\w*|facture|factura|fattura"
)


def says(text: str, words: str) -> bool:
    """Whether a name or label has one of the words."""
    spaced = plain(re.sub("([a-z])([A-Z])", r"\1 \2", text)).replace("_", " ")
    return bool(re.search(rf"(?<!\w)(?:{words})(?!\w)", spaced))


@lru_cache(maxsize=4096)
def is_just(text: str, words: str) -> bool:
    return bool(re.fullmatch(words, plain(text).strip("()[]:. ")))


def adds_up(name: str) -> bool:
    """Whether a column is named like something that is summed, such as sales, and not like a price."""
    return says(name, f"{QUANTITY}|{MONEY}") and not says(name, RATE) and not is_just(name, "values?")
