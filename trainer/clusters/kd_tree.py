"""A k-d tree over flat arrays, which finds each group of points' shortest edge to any other group."""

from dataclasses import dataclass

import numpy as np

from fraudscore.model.arrays import Floats, Ints, kernel

LEAF_POINTS = 24


@dataclass(frozen=True)
class KdTree:
    """A complete binary tree: node 1 is the root, and node i has children 2i and 2i + 1."""

    points: Floats  # (m, dimensions), in the order of the leaves
    rows: Ints  # (m,) where each point stood in the input
    starts: Ints  # (leaves + 1,) the first point of each leaf
    low: Floats  # (2 * leaves, dimensions) one corner of each node's box
    high: Floats  # and the opposite corner

    @classmethod
    def of(cls, points: Floats) -> KdTree:
        points, rows = points.copy(), np.arange(len(points))
        starts = np.array([0, len(points)])
        lows, highs = [points[:1].copy()], [points[:1].copy()]  # node 0 is unused
        while True:
            lows.append(np.minimum.reduceat(points, starts[:-1]))
            highs.append(np.maximum.reduceat(points, starts[:-1]))
            if np.diff(starts).max() <= LEAF_POINTS:
                return cls(points, rows, starts, np.concatenate(lows), np.concatenate(highs))
            widest = (highs[-1] - lows[-1]).argmax(axis=1)
            middles = (starts[:-1] + starts[1:]) // 2
            order = np.concatenate(
                [
                    start + points[start:end, axis].argpartition(middle - start)
                    for start, middle, end, axis in zip(starts[:-1], middles, starts[1:], widest, strict=True)
                ]
            )
            points, rows = points[order], rows[order]
            starts = np.union1d(starts, middles)

    def shortest_edges(self, groups: Ints, floors: Floats) -> Ints:
        """For each group, the two points of its shortest edge to another group, as (groups, 2).

        Equal lengths go to the edge whose ends came first in the input. `floors` holds a lower bound on each
        point's squared distance to another group. It is raised in place, and stays true as groups merge.
        """
        count = groups.max() + 1
        edges = np.zeros((count, 2), np.int64)
        _search(
            self.points, self.rows, self.starts, self.low, self.high, groups, self._node_groups(groups),
            floors, np.full(count, np.inf), np.zeros(count, np.int64), edges, np.zeros(128, np.int64),
        )  # fmt: skip
        return edges

    def _node_groups(self, groups: Ints) -> Ints:
        """The one group that holds all of a node's points, or -1."""
        least = np.minimum.reduceat(groups, self.starts[:-1])
        levels = [np.where(least == np.maximum.reduceat(groups, self.starts[:-1]), least, -1)]
        while len(levels[-1]) > 1:
            left, right = levels[-1][::2], levels[-1][1::2]
            levels.append(np.where(left == right, left, -1))
        return np.concatenate([[-1], *reversed(levels)])


@kernel
def _search(
    points: Floats, rows: Ints, starts: Ints, low: Floats, high: Floats, groups: Ints, node_groups: Ints,
    floors: Floats, shortest: Floats, ranks: Ints, edges: Ints, stack: Ints,
) -> None:  # fmt: skip
    count, dimensions = points.shape
    leaves = len(starts) - 1
    for point in range(count):
        group = groups[point]
        if floors[point] > shortest[group]:
            continue
        # Search the point's own leaf, then the sibling of each of its ancestors, the nearest first.
        leaf = point * leaves // count
        home = leaves + leaf
        stack[0] = home
        depth = 1
        while depth > 0 or home > 1:
            if depth > 0:
                depth -= 1
                node = stack[depth]
            else:
                node = home ^ 1
                home >>= 1
            if node_groups[node] == group:
                continue
            gap = 0.0
            for axis in range(dimensions):
                outside = max(
                    low[node, axis] - points[point, axis], points[point, axis] - high[node, axis], 0.0
                )
                gap += outside * outside
            if gap > shortest[group]:
                continue
            if node < leaves:
                # The child whose box has the nearer centre comes off the stack first.
                lean = 0.0
                for axis in range(dimensions):
                    left = low[2 * node, axis] + high[2 * node, axis] - 2 * points[point, axis]
                    right = low[2 * node + 1, axis] + high[2 * node + 1, axis] - 2 * points[point, axis]
                    lean += left * left - right * right
                stack[depth + 1] = 2 * node + (lean > 0)
                stack[depth] = stack[depth + 1] ^ 1
                depth += 2
                continue
            for other in range(starts[node - leaves], starts[node - leaves + 1]):
                if groups[other] == group:
                    continue
                length = 0.0
                for axis in range(dimensions):
                    step = points[point, axis] - points[other, axis]
                    length += step * step
                if length > shortest[group]:
                    continue
                rank = min(rows[point], rows[other]) * count + max(rows[point], rows[other])
                if length < shortest[group] or rank < ranks[group]:
                    shortest[group] = length
                    ranks[group] = rank
                    edges[group, 0] = point
                    edges[group, 1] = other
        floors[point] = shortest[group]
