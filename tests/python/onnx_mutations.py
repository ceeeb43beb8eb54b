"""Models that are sound protobuf and unsound ONNX, which mutating bytes seldom makes."""

import math

import onnx
from onnx import AttributeProto, TensorProto

INTEGERS = [0, 0, 1, -1, 2, 3, -2, -5, 7, 21, 2**30, 2**31, -(2**31), 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 1e-30, 1e30, 0.3, math.inf, math.nan]


def _change_list(items, values, random):
    match random.randrange(4):
        case 0:
            del items[random.randrange(len(items) + 1) :]
        case 1:
            items.extend([random.choice(values)] * random.choice([1, 1, 2, 17]))
        case _ if items:
            items[random.randrange(len(items))] = random.choice(values)


def _change_attribute(model, node, random):
    if node.domain or not onnx.defs.has(node.op_type) or random.randrange(2):
        attribute = random.choice(node.attribute or [AttributeProto()])
    else:
        schemas = list(onnx.defs.get_schema(node.op_type).attributes.values())
        if not schemas:
            return
        schema = random.choice(schemas)
        node.attribute.insert(0, AttributeProto(name=schema.name, type=int(schema.type)))
        attribute = node.attribute[0]
    attribute.i, attribute.f = random.choice(INTEGERS), random.choice(FLOATS)
    _change_list(attribute.ints, INTEGERS, random)
    _change_list(attribute.floats, FLOATS, random)


def _change_input(model, node, random):
    if not model.graph.input:
        return
    port = random.choice(model.graph.input)
    tensor = port.type.tensor_type
    lengths = [dim.dim_value for dim in tensor.shape.dim]
    match random.randrange(4):
        case 0:
            tensor.elem_type = random.choice([1, 2, 6, 7, 9, 10, 11, 14])
        case 1 if math.prod(lengths) < 64:
            kind, values = random.choice([(TensorProto.INT64, INTEGERS), (TensorProto.FLOAT, FLOATS)])
            chosen = random.choices(values, k=math.prod(lengths))
            model.graph.initializer.append(onnx.helper.make_tensor(port.name, kind, lengths, chosen))
        case _:
            _change_list(lengths, [0, 0, 1, 1, 2, 5], random)
            tensor.shape.Clear()
            tensor.shape.dim.extend(onnx.TensorShapeProto.Dimension(dim_value=length) for length in lengths)


def _change_wiring(model, node, random):
    match random.randrange(3):
        case 0:
            model.opset_import[0].version = random.randrange(7, 30)
        case _:
            _change_list(node.input, ["", *node.input], random)


def mutated(original, random):
    model = onnx.ModelProto()
    model.CopyFrom(original)
    for _ in range(random.choice([1, 1, 2, 3])):
        change = random.choice([_change_attribute, _change_input, _change_input, _change_wiring])
        change(model, random.choice(model.graph.node), random)
    return model
