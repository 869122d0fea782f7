"""Association rules as a PMML 4.4 AssociationModel."""

import re
from typing import BinaryIO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from rulestream.models.association.tables import RuleTable

# XML 1.0 has no way to write these, not even as references.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_pmml(table: RuleTable, min_confidence: float, file: BinaryIO) -> None:
    rules, itemsets = table.in_order, table.rules.itemsets
    sides = np.union1d(rules.left, rules.right)
    contents = dict(zip(sides.tolist(), itemsets.names_of(sides), strict=True))
    items = sorted({name for names in contents.values() for name in names})
    ids = {name: number for number, name in enumerate(items, 1)}
    records = max(itemsets.records, 1)

    root = new_document()
    dictionary = add(root, "DataDictionary", numberOfFields=2)
    model = add(
        root,
        "AssociationModel",
        functionName="associationRules",
        numberOfTransactions=itemsets.records,
        minimumSupport=min(itemsets.min_count / records, 1),
        minimumConfidence=min_confidence,
        numberOfItems=len(ids),
        numberOfItemsets=len(contents),
        numberOfRules=len(rules),
    )
    schema = add(model, "MiningSchema")
    for field, usage in (("transaction", "group"), ("item", "active")):
        add(dictionary, "DataField", name=field, optype="categorical", dataType="string")
        add(schema, "MiningField", name=field, usageType=usage)
    add(
        add(model, "Output"),
        "OutputField",
        name="recommendation",
        dataType="string",
        feature="ruleValue",
        ruleFeature="consequent",
        algorithm="exclusiveRecommendation",
        rankBasis="confidence",
    )
    for name, number in ids.items():
        add(model, "Item", id=number, value=legal_xml(name))
    for number, names in contents.items():
        itemset = add(model, "Itemset", id=number, support=itemsets.counts[number] / records, numberOfItems=len(names))
        for name in names:
            add(itemset, "ItemRef", itemRef=ids[name])
    measures = {name: rules.measure(name) for name in ("support", "confidence", "lift", "leverage")}
    for row, (left, right) in enumerate(zip(rules.left, rules.right, strict=True)):
        values = {name: column[row] for name, column in measures.items()}
        add(model, "AssociationRule", id=row + 1, antecedent=left, consequent=right, **values)
    indent(root)
    ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
    file.write(b"\n")


def new_document() -> Element:
    root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    add(add(root, "Header"), "Application", name="rulestream")
    return root


def legal_xml(name: str) -> str:
    return _FORBIDDEN.sub(lambda control: ascii(control[0])[1:-1], name)


def add(parent: Element, tag: str, **attributes: object) -> Element:
    return SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})
