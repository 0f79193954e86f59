"""ONNX Loops, from the marks that `core/loops.py` leaves in a traced graph."""

import onnx_ir as ir

from dsn_speech.core.loops import DOMAIN, END


def close_loops(model: ir.Model) -> None:
    """Move the nodes between each pair of marks into the body of a Loop."""
    graph = model.graph
    for end in [node for node in graph if (node.domain, node.op_type) == (DOMAIN, END)]:
        _close(graph, end)
    graph.opset_imports.pop(DOMAIN, None)


def _close(graph: ir.Graph, end: ir.Node) -> None:
    result, number = end.inputs
    assert result and number
    begin = number.producer()
    assert begin
    # What does not depend on the number stays outside, where it is computed once.
    varying = {number}
    nodes = []
    for node in graph:
        if node is not end and varying.intersection(node.inputs):
            nodes.append(node)
            varying.update(node.outputs)

    turn = ir.val(f"{number.name}_turn", ir.DataType.INT64, [])
    going = ir.val(f"{number.name}_going", ir.DataType.BOOL, [])
    still_going = ir.val(f"{number.name}_still_going", ir.DataType.BOOL, [])
    number.replace_all_uses_with(turn)
    graph.remove(nodes)
    nodes.append(ir.node("Identity", [going], outputs=[still_going]))
    body = ir.Graph([turn, going], [still_going, result], nodes=nodes, name=f"{number.name}_body")

    (stack,) = end.outputs
    loop = ir.node("Loop", [begin.inputs[0], None], {"body": body})
    ir.convenience.replace_nodes_and_values(graph, end, [end, begin], [loop], [stack], loop.outputs)
