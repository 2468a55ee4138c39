"""Which cards and arrows a picture has, once modules are folded."""

from dataclasses import dataclass, field

from .capture import SMALLER_GRAPH, Call, Use, Vertex

FOLD_ABOVE = 60
MAX_CARDS, MAX_ARROWS = 1_000, 2_000
# Layout time grows with the arrows' total length, counted in the rows of cards that they pass.
MAX_ARROW_LENGTH = 20_000


@dataclass(eq=False)
class Card:
    """One vertex, or all those of a folded module call."""

    id: str
    boxes: tuple[Call, ...]  # the open calls around it
    folded: Call | None
    vertices: list[Vertex] = field(default_factory=list)
    row: int = 0  # the longest way here from a card with no operands


@dataclass(eq=False)
class Arrow:
    """A tensor on its way to a card. Inside a folded one, it may have several uses."""

    id: str
    tensor: Vertex
    tail: Card
    head: Card
    uses: list[Use] = field(default_factory=list)


@dataclass
class Diagram:
    cards: list[Card]
    arrows: list[Arrow]

    def lengths(self) -> list[int]:
        """Of the arrows, in rows. A leaf with one use moves up to its user."""
        return [
            arrow.head.row - arrow.tail.row if len(arrow.tensor.uses) > 1 or arrow.tail.row else 1
            for arrow in self.arrows
        ]

    def fits(self) -> bool:
        small = len(self.cards) <= MAX_CARDS and len(self.arrows) <= MAX_ARROWS
        return small and sum(map(abs, self.lengths())) <= MAX_ARROW_LENGTH


def arrange(vertices: list[Vertex], depth: int | None, fold_above: int = FOLD_ABOVE) -> Diagram:
    """Fold the modules `depth` levels below the outermost; by default, as few as reads well."""
    if depth is not None and (type(depth) is not int or depth < 0):
        raise ValueError(f"depth is a whole number from 0 up, or None, but got {depth!r}.")
    deepest = max(len(vertex.calls) for vertex in vertices)
    best = None
    for level in range(deepest, -1, -1) if depth is None else [depth]:
        diagram = _fold(vertices, level)
        if best is not None and _swallows(diagram, best):
            break  # a long row of layers says more than one card for the whole model
        if diagram.fits():
            best = diagram
            if len(best.cards) <= fold_above:
                break
    if best is not None:
        return best
    folding = "Pass a smaller depth= to fold modules." if depth and deepest else ""
    raise ValueError(
        f"This picture would have {len(diagram.cards):,} nodes and {len(diagram.arrows):,} edges. "
        f"The limit is {MAX_CARDS:,} nodes and {MAX_ARROWS:,} edges, "
        "and less if many edges are long. "
        f"{folding or 'Put repeated parts in an nn.Module, which folds into one node.'} "
        f"{SMALLER_GRAPH}"
    )


def _swallows(coarse: Diagram, fine: Diagram) -> bool:
    """Whether one card has swallowed most of the picture."""
    cards = {vertex: card for card in fine.cards for vertex in card.vertices}
    largest = max(len({cards[vertex] for vertex in card.vertices}) for card in coarse.cards)
    return largest > len(fine.cards) / 2


def _fold(vertices: list[Vertex], depth: int) -> Diagram:
    cards: dict[Call | Vertex, Card] = {}
    arrows: dict[object, Arrow] = {}
    card_of: dict[Vertex, Card] = {}
    for vertex in vertices:
        folded = vertex.calls[depth] if depth < len(vertex.calls) else None
        card = cards.setdefault(
            folded or vertex, Card(f"n{len(cards)}", vertex.calls[:depth], folded)
        )
        card.vertices.append(vertex)
        card_of[vertex] = card
        for use, operand in vertex.inputs():
            if (tail := card_of[operand]) is not card:
                key = (operand, card) if folded else use
                arrow = arrows.setdefault(key, Arrow(f"e{len(arrows)}", operand, tail, card))
                arrow.uses.append(use)
                card.row = max(card.row, tail.row + 1)
                if operand.kind == "input" and len(operand.uses) == 1 and use.is_target:
                    tail.boxes = card.boxes  # so that it can stand beside the loss
    return Diagram(list(cards.values()), list(arrows.values()))
