"""A classifier as a PMML 4.4 RegressionModel, with a derived field for each rule.

Names and values are attributes, and patterns have no brackets, because PMML4S drops a Constant's text before a bracket
or an entity.
"""

import re
from functools import reduce
from xml.etree.ElementTree import Element, indent, tostring

from rulestream.models.association.pmml import add, legal_xml, new_document
from rulestream.models.classification.cells import GAP_MARKS
from rulestream.models.classification.classifier import Classifier
from rulestream.models.classification.exports.cells import Cell, Dialect, as_tested, cells_of, respellings, tested_cells
from rulestream.rules.classification.conditions import Condition
from rulestream.rules.classification.scorecard import ClassRule

_DATE_DIGITS = 14
_NUMBER = r"^(-|\+)?(\d+\.?\d*|\.\d+)((e|E)(-|\+)?\d+)?$"


def to_pmml(classifier: Classifier, dialect: Dialect, target: str) -> str:
    return _Document(classifier, dialect, target).text()


class _Document:
    def __init__(self, classifier: Classifier, dialect: Dialect, target: str) -> None:
        self._classifier, self._cells, self._names = classifier, tested_cells(classifier), set[str]()
        columns = dict.fromkeys([*(cell.column for cell in self._cells), target])
        self._fields = {column: self._new_name(legal_xml(dialect.headings.get(column, column))) for column in columns}
        self._target = self._fields.pop(target)
        names = [*classifier.cards, *([classifier.other] if classifier.other else [])]
        self._categories = [legal_xml(name.removeprefix(f"{target}=")) for name in names]
        if len(names) == 1:
            self._categories.append(f"not {self._categories[0]}")
        self._dialect = dialect
        self._root, self._derived = new_document(), Element("LocalTransformations")
        self._readings = {cell: self._read(cell, values) for cell, values in self._cells.items()}

    def text(self) -> str:
        dictionary = add(self._root, "DataDictionary", numberOfFields=len(self._fields) + 1)
        method = "logit" if len(self._classifier.cards) == 1 else "softmax"
        model = add(self._root, "RegressionModel", functionName="classification", normalizationMethod=method)
        schema = add(model, "MiningSchema")
        for column, name in self._fields.items():
            add(dictionary, "DataField", name=name, **_type(self._is_numeric(column)))
            add(schema, "MiningField", name=name, invalidValueTreatment="asMissing")
        target = add(dictionary, "DataField", name=self._target, **_type(is_numeric=False))
        for category in self._categories:
            add(target, "Value", value=category)
        add(schema, "MiningField", name=self._target, usageType="target")
        model.extend([self._output(), self._derived])
        for category, card in zip(self._categories, self._classifier.cards.values(), strict=False):
            table = add(model, "RegressionTable", targetCategory=category, intercept=card.base)
            terms = [(self._derive(f"{category}: {rule}", self._degree(rule)), rule.weight) for rule in card.rules]
            if terms and not card.additive:
                weights = (_apply("*", _field(name), _constant(weight)) for name, weight in terms)
                terms = [(self._derive(f"{category}: riskiest", _apply("max", _constant(0.0), *weights)), 1)]
            for name, weight in terms:
                add(table, "NumericPredictor", name=name, coefficient=weight)
        if method == "logit":
            add(model, "RegressionTable", targetCategory=self._categories[1], intercept=0)
        if not len(self._derived):
            model.remove(self._derived)
        indent(self._root)
        document: str = tostring(self._root, encoding="utf-8", xml_declaration=True).decode()
        return document + "\n"

    def _output(self) -> Element:
        output, (card, *others) = Element("Output"), self._classifier.cards.values()

        def give(name: str, feature: str, **attributes: object) -> Element:
            return add(output, "OutputField", name=self._new_name(name), feature=feature, **attributes)

        shares = [give(f"probability({name})", "probability", value=name, **_type(True)) for name in self._categories]
        fields = [_field(share.attrib["name"]) for share in shares]
        give("probability", "transformedValue", **_type(True)).append(_apply("max", *fields) if others else fields[0])
        if others:
            give("class", "predictedValue", **_type(False))
        else:
            is_flagged = _apply("greaterOrEqual", fields[0], _constant(card.least_probability))
            give("positive", "transformedValue", optype="categorical", dataType="boolean").append(is_flagged)
            classes = add(give("class", "transformedValue", **_type(False)), "Discretize", **fields[0].attrib)
            sides = (
                {"closure": "closedOpen", "leftMargin": card.least_probability},
                {"closure": "openOpen", "rightMargin": card.least_probability},
            )
            for category, side in zip(self._categories, sides, strict=True):
                add(add(classes, "DiscretizeBin", binValue=category), "Interval", **side)
        return output

    def _is_numeric(self, column: str) -> bool:
        """Whether a field is read only as a number. One with the odd label among its numbers is text."""
        return {cell.kind for cell in self._cells if cell.column == column} == {"number"}

    def _read(self, cell: Cell, values: list[str]) -> str:
        """The name of a field with the cell's value. A date's digits make a number, as in 20240701000000."""
        name = self._fields[cell.column]
        if self._is_numeric(cell.column):
            return name
        text, pattern = _apply("trimBlanks", _field(name)), _NUMBER
        value = text
        if cell.kind == "date":
            text = _replace(text, r"(^|\D)(\d)(?!\d)", "$10$2")  # group 1, a zero, and group 2
            if self._dialect.is_day_first is not None:
                text = _replace(
                    text, r"^(\d\d)\D(\d\d)\D(\d{4})", "$3-$2-$1" if self._dialect.is_day_first else "$3-$1-$2"
                )
            digits = _apply("concat", _replace(text, r"(\d+)\D*", "$1"), _constant("0" * _DATE_DIGITS))
            value, pattern = (
                _apply("substring", digits, _constant(1), _constant(_DATE_DIGITS)),
                r"^\d{4}\D\d\d\D\d\d.*$",
            )
        elif cell.kind == "text":
            illegal = {
                letter: legal_xml(letter) for letter in sorted(set("".join(values))) if legal_xml(letter) != letter
            }
            value, pattern = _field(name), f"(?si)^(?!({'|'.join(GAP_MARKS)})$).+$"
            for written, plain in respellings(values).items():
                value = _replace(value, _as_pattern(written), plain)
            value = _apply("lowercase", _apply("trimBlanks", value))
            for written, plain in illegal.items():
                value = _replace(value, _as_pattern(written), plain.replace("\\", "\\\\"))
        reading = _apply(
            "if", _apply("isNotMissing", _field(name)), _apply("if", _apply("matches", text, _constant(pattern)), value)
        )
        return self._derive(f"{cell.kind}({name})", reading, is_numeric=cell.kind != "text")

    def _degree(self, rule: ClassRule) -> Element:
        degrees = (self._passing(as_tested(condition)) for condition in rule.conditions)
        return reduce(lambda one, other: _apply("*", one, other), degrees)

    def _passing(self, condition: Condition) -> Element:
        fields = [_field(self._readings[cell]) for cell in cells_of(condition)]
        value = _apply("+" if condition.sign > 0 else "-", *fields) if condition.other else fields[0]
        degree, failing = _constant(1.0), _constant(0.0)
        if condition.kind == "text":
            flags = (Element("NormDiscrete", value.attrib, value=legal_xml(text)) for text in condition.values)
            degree = _apply("sum", failing, *flags)
        if condition.negated:
            degree = _apply("-", _constant(1.0), degree)
        signs = ("greaterOrEqual", "lessThan") if condition.kind == "date" else ("greaterThan", "lessOrEqual")
        for sign, bound in zip(signs, condition.bounds, strict=True):
            if bound:
                limit = re.sub(r"\D", "", bound).ljust(_DATE_DIGITS, "0") if condition.kind == "date" else bound
                degree = _apply("if", _apply(sign, value, _constant(float(limit))), degree, failing)
        for field in fields:
            degree = _apply("if", _apply("isMissing", field), _constant(float(condition.gap)), degree)
        return degree

    def _derive(self, name: str, expression: Element, is_numeric: bool = True) -> str:
        name = self._new_name(legal_xml(name))
        add(self._derived, "DerivedField", name=name, **_type(is_numeric)).append(expression)
        return name

    def _new_name(self, name: str) -> str:
        """All fields share one set of names, in which the table's columns come first."""
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name


def _type(is_numeric: bool) -> dict[str, str]:
    return (
        {"optype": "continuous", "dataType": "double"}
        if is_numeric
        else {"optype": "categorical", "dataType": "string"}
    )


def _apply(function: str, *arguments: Element) -> Element:
    element = Element("Apply", function=function)
    element.extend(arguments)
    return element


def _field(name: str) -> Element:
    return Element("FieldRef", field=name)


def _constant(value: str | float) -> Element:
    element = Element("Constant", dataType={str: "string", int: "integer", float: "double"}[type(value)])
    element.text = str(value)
    return element


def _replace(text: Element, pattern: str, replacement: str) -> Element:
    return _apply("replace", text, _constant(pattern), _constant(replacement))


def _as_pattern(text: str) -> str:
    return "".join(f"\\x{{{ord(letter):x}}}" for letter in text)
