"""The lowest eigenvectors of a path graph's Laplacian, L u = lambda u with L = D - A.

Everything is in fixed-point integers that fit 64 bits, so a board with 32-bit floats gets the very same answer.
`weights[i]` is the edge between nodes i - 1 and i. It is 0 at both ends of the path, and wherever the path is cut.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wattsplit_shared.tables import Ints

WEIGHT_ONE = 1 << 30  # the unit of weights and eigenvalues
VECTOR_ONE = 1 << 26  # the unit of an eigenvector's entries
_GUARD = 4  # an eigenvector is solved this much more finely than it is kept
_NO_MODE = 8 * WEIGHT_ONE  # above any eigenvalue


def lowest_eigenvectors(weights: "Ints", nodes: int, count: int) -> "Ints":
    """`count` unit eigenvectors as the columns of a flat matrix. The path has no more than `count` components.

    The basis is fixed: first a constant vector on each component, then the components' other modes by eigenvalue.
    All vectors of the first, third, ... component begin positive, and those of the others begin negative.
    """
    rows = [0] * (nodes * count)
    bounds = [0] * (count + 1)
    components = 0
    for i in range(1, nodes + 1):
        if not weights[i]:
            first = bounds[components]
            level = square_root(VECTOR_ONE * VECTOR_ONE // (i - first))
            for node in range(first, i):
                rows[node * count + components] = -level if components % 2 else level
            components += 1
            bounds[components] = i

    modes = [1] * components
    values = [-1] * components  # each component's next eigenvalue, once it has been worked out
    for column in range(components, count):
        lowest = 0
        for part in range(components):
            if values[part] < 0:
                values[part] = eigenvalue(weights, bounds[part], bounds[part + 1], modes[part])
            if values[part] < values[lowest]:
                lowest = part
        vector = eigenvector(weights, bounds[lowest], bounds[lowest + 1], values[lowest])
        for node in range(bounds[lowest], bounds[lowest + 1]):
            rows[node * count + column] = -vector[node] if lowest % 2 else vector[node]
        modes[lowest] += 1
        values[lowest] = -1
    return rows


def eigenvalue(weights: "Ints", first: int, end: int, mode: int) -> int:
    """The eigenvalue of a component that has `mode` smaller ones, by bisection on Sturm's count."""
    nodes = end - first
    if mode >= nodes:
        return _NO_MODE
    pivots = [0] * end
    low, high = 0, 10 * mode * mode * WEIGHT_ONE // (nodes * nodes)  # it is under (pi mode / nodes)^2
    while high - low > 1:
        middle = (low + high) >> 1
        if eliminate(weights, first, end, middle, pivots) > mode:
            high = middle
        else:
            low = middle
    return low


def eliminate(weights: "Ints", first: int, end: int, value: int, pivots: "Ints") -> int:
    """Write the pivots of L - value I. Return how many are negative: the number of eigenvalues below `value`."""
    negatives, pivot, left = 0, 1, 0
    for i in range(first, end):
        right = weights[i + 1]
        pivot = left + right - value - left * left // pivot
        if pivot <= 0:
            negatives += 1
            if not pivot:
                pivot = -1
        pivots[i], left = pivot, right
    return negatives


def eigenvector(weights: "Ints", first: int, end: int, value: int) -> "Ints":
    """A component's unit eigenvector, beginning positive, by a twisted factorisation."""
    mirrored = [0] * (end + 1)
    for i in range(first, end):
        mirrored[first + end - i] = weights[i]
    forward, backward = [0] * end, [0] * end
    eliminate(weights, first, end, value, forward)
    eliminate(mirrored, first, end, value, backward)

    # The vector is largest where the two eliminations agree best, and solving outwards from there is stable.
    twist, least, peak, sign = first, -1, 1, 1
    for i in range(first, end):
        residual = abs(forward[i] + backward[first + end - 1 - i] - (weights[i] + weights[i + 1] - value))
        if least < 0 or residual < least:
            twist, least, peak = i, residual, sign
        if forward[i] < 0:
            sign = -sign
    vector = solve_leftwards(weights, forward, first, twist, value)
    rest = solve_leftwards(mirrored, backward, first, first + end - 1 - twist, value)
    squares = 0
    for i in range(first, end):
        vector[i] = peak * (vector[i] if i <= twist else rest[first + end - 1 - i]) // _GUARD
        squares += vector[i] * vector[i]
    length = square_root(squares)
    for i in range(first, end):
        vector[i] = vector[i] * VECTOR_ONE // length
    return vector


def solve_leftwards(weights: "Ints", pivots: "Ints", first: int, twist: int, value: int) -> "Ints":
    """The entries from `first` to `twist`, when the one at `twist` is 1."""
    vector = [0] * len(pivots)
    vector[twist] = _GUARD * VECTOR_ONE
    for i in range(twist - 1, first - 1, -1):
        weight = weights[i + 1]
        if i + 1 < twist and abs(pivots[i]) < weight * weight // WEIGHT_ONE:
            # The next entry is near zero and says little, so use that node's own row of L.
            beyond = weights[i + 2]
            vector[i] = ((weight + beyond - value) * vector[i + 1] - beyond * vector[i + 2]) // weight
        else:
            vector[i] = weight * vector[i + 1] // pivots[i]
    return vector


def square_root(number: int) -> int:
    root = 1 << 31
    while root * root > number:
        root = (root + number // root) >> 1
    return root
