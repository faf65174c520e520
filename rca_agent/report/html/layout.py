"""Places entities in layers, callers above their callees. Positions are pixels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from fast_sugiyama import from_edges

from rca_agent.discovery.dependency import Dependency
from rca_agent.discovery.graph import Edge
from rca_agent.report import words

_LABEL_LENGTH = 20
_LETTER, _PADDING, _BOX_HEIGHT = 7.3, 20, 30
_GAP, _LANE, _LAYER, _MARGIN = 20, 16, 76, 4
_ROW_WIDTH = 980
_SURE = 0.8

Point = tuple[float, float]


@dataclass(frozen=True)
class Connection:
    """All that connects two entities. Trouble travels from `cause`, the callee, to `effect`."""

    cause: str
    effect: str
    dependencies: tuple[Dependency, ...]  # two if each calls the other; none if only series are linked
    edges: tuple[Edge, ...]
    forward: bool  # an arrowhead at `effect`
    backward: bool

    @property
    def style(self) -> str:
        confidence = max((one.confidence for one in self.dependencies), default=0)
        return "known" if confidence == 1 else "learned" if confidence >= _SURE else "learned doubtful"


@dataclass(frozen=True)
class Box:
    name: str
    label: str
    x: float  # of the centre
    y: float
    width: float
    height: float = _BOX_HEIGHT


@dataclass(frozen=True)
class Diagram:
    boxes: list[Box]
    lines: list[tuple[Connection, str]]  # with an SVG path
    width: float
    height: float


class Components:
    """The connected components of a few dozen nodes. Importing NetworkX for this took 0.15 s of a page."""

    def __init__(self) -> None:
        self._by_node: dict[str, frozenset[str]] = {}

    def of(self, node: str) -> frozenset[str]:
        return self._by_node.get(node, frozenset([node]))

    def join(self, first: str, second: str) -> None:
        both = self.of(first) | self.of(second)
        self._by_node |= dict.fromkeys(both, both)


def lay_out(connections: Sequence[Connection]) -> Diagram:
    boxes, lines = [], []
    left = top = float(_MARGIN)
    right = bottom = 0.0
    for names in _components(connections):
        labels = [words.shorten(words.printable(name), _LABEL_LENGTH) for name in names]
        widths = {index: round(len(label) * _LETTER + _PADDING) for index, label in enumerate(labels)}
        by_ends = {
            (names.index(connection.cause), names.index(connection.effect)): connection
            for connection in connections
            if connection.cause in names
        }
        # The library's default, network simplex with transposition, does not always terminate.
        [(positions, _, _, segments)] = from_edges(
            sorted(by_ends), dummy_vertices=True, ranking_type="original", transpose=False
        )
        places, width, height = _spread({int(node): point for node, point in positions}, widths)
        if left > _MARGIN and left + width > _ROW_WIDTH:
            left, top = _MARGIN, bottom + 2 * _GAP
        places = {node: (round(x + left), round(y + top)) for node, (x, y) in places.items()}
        boxes += [Box(names[n], labels[n], *places[n], widths[n]) for n in sorted(places) if n in widths]
        routes = _routes([(int(a), int(b)) for a, b in segments or ()], len(names))
        lines += [(by_ends[route[0], route[-1]], _curve(route, places, widths)) for route in routes]
        right, bottom = max(right, left + width), max(bottom, top + height)
        left += width + 2 * _GAP
    return Diagram(boxes, lines, right + _MARGIN, bottom + _MARGIN)


def _components(connections: Sequence[Connection]) -> list[list[str]]:
    """Largest first. The layout library needs them one at a time, or its dummy nodes clash with real ones."""
    components = Components()
    for connection in connections:
        components.join(connection.cause, connection.effect)
    return sorted(
        map(sorted, {components.of(connection.cause) for connection in connections}),
        key=lambda names: (-len(names), names),
    )


def _spread(points: dict[int, Point], widths: dict[int, int]) -> tuple[dict[int, Point], float, float]:
    """Keeps the library's layers and order, but spaces the nodes by the widths of their labels."""
    by_depth = defaultdict(list)
    for node, (_, depth) in sorted(points.items(), key=lambda item: item[1]):
        by_depth[depth].append(node)
    layers = [by_depth[depth] for depth in sorted(by_depth)]
    room = {node: widths[node] + _GAP if node in widths else _LANE for node in points}
    width = max(sum(room[node] for node in layer) for layer in layers)
    places = {}
    for depth, layer in enumerate(layers):
        slack = (width - sum(room[node] for node in layer)) / (len(layer) + 1)
        x = slack
        for node in layer:
            places[node] = (x + room[node] / 2, depth * _LAYER + _BOX_HEIGHT / 2)
            x += room[node] + slack
    return places, width, (len(layers) - 1) * _LAYER + _BOX_HEIGHT


def _routes(segments: Sequence[tuple[int, int]], entities: int) -> list[list[int]]:
    """Joins the segments of connections that cross layers. Dummy nodes are numbered above the entities."""
    onward = dict(segments)
    routes = [[start, end] for start, end in sorted(segments) if start < entities]
    for route in routes:
        while route[-1] >= entities:
            route.append(onward[route[-1]])
    return routes


def _curve(route: Sequence[int], places: dict[int, Point], widths: dict[int, int]) -> str:
    def port(node: int, other: int) -> Point:
        """Where a line meets a box: on the side facing the other node, and shifted towards it."""
        (x, y), (other_x, other_y) = places[node], places[other]
        room = widths.get(node, 0) * 0.4
        lean = (other_x - x) / (abs(other_x - x) + 150) * room
        return round(x + lean), y + (_BOX_HEIGHT / 2 if other_y > y else -_BOX_HEIGHT / 2)

    path = ""
    for start, end in pairwise(route):
        (x0, y0), (x1, y1) = port(start, end), port(end, start)
        middle = (y0 + y1) / 2
        path += f"{'L' if path else 'M'}{x0:g},{y0:g}C{x0:g},{middle:g} {x1:g},{middle:g} {x1:g},{y1:g}"
    return path
