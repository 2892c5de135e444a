"""The events of SC-M and SC-EV (Ghaffar et al.), window by window as the readings arrive.

Each window begins with the last reading of the one before, so every change between readings lies in just one window.
"""

from array import array

from wattsplit_shared.spectral_eigen import VECTOR_ONE, WEIGHT_ONE, lowest_eigenvectors
from wattsplit_shared.transitions import MIN_SPACING_MS, THRESHOLD_DW

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wattsplit_shared.tables import Ints

WINDOW = 25
CLUSTERS = 4
KERNEL_WIDTH_DW = 150  # sigma of Eq. 1
SUM_THRESHOLD = VECTOR_ONE // 10  # the paper's k
_CUT_BELOW = WEIGHT_ONE // 1000
_MAX_ROUNDS = 25


def state_size(window: int) -> int:
    """The state is the number of readings in the open window, then the time and the power of each."""
    return 1 + 2 * window


def kernel_weights(width_dw: int) -> "Ints":
    """Eq. 1, exp(-change^2 / width^2), for each change in deciwatts. An edge with a larger change is cut."""
    one = 1 << 90
    base, term, order = 0, one, 0
    while term:  # the series of exp(-1 / width^2)
        base += -term if order % 2 else term
        order += 1
        term //= order * width_dw * width_dw
    weights, weight, ratio = array("i"), one, base
    while weight * WEIGHT_ONE // one >= _CUT_BELOW:
        weights.append(weight * WEIGHT_ONE // one)
        weight, ratio = weight * ratio // one, ratio * base * base // one // one
    return weights


def extract_deltas(
    t_ms: "Ints",
    power_dw: "Ints",
    silence_ms: int,
    final: bool,
    kernel: "Ints",
    clusters: int,
    sum_threshold: int,
    state: "Ints",
    mean_out: "Ints",
    eigen_out: "Ints",
) -> "tuple[int, int]":
    """Write the MEAN_DELTAS and EIGEN_DELTAS rows of the windows that these readings close, and return how many.

    `state` starts as `state_size(window)` zeros and carries over. A gap closes a window early, and so does `final`.
    Each output needs room for `len(t_ms) + window` rows.
    """
    window, held, count = len(state) // 2, state[0], len(t_ms)
    mean_rows = eigen_rows = 0
    for i in range(count + 1 if final else count):
        broken = i == count
        if held and not broken:
            elapsed_ms = t_ms[i] - state[2 * held - 1]
            if elapsed_ms < MIN_SPACING_MS:
                continue
            broken = elapsed_ms > silence_ms
        if not broken:
            held += 1
            state[2 * held - 1], state[2 * held] = t_ms[i], power_dw[i]
            if held < window:
                continue
        if can_hold_event(state, held):
            levels_dw = [0] * held
            for node in range(held):
                levels_dw[node] = state[2 * node + 2]
            means_dw, sums = spectral_clusters(levels_dw, kernel, min(clusters, held))
            for node in range(1, held):
                at_ms, change_dw = state[2 * node + 1], means_dw[node] - means_dw[node - 1]
                if abs(change_dw) >= THRESHOLD_DW:
                    mean_out[2 * mean_rows], mean_out[2 * mean_rows + 1] = at_ms, change_dw
                    mean_rows += 1
                change_dw = levels_dw[node] - levels_dw[node - 1]
                if abs(change_dw) >= THRESHOLD_DW and abs(sums[node] - sums[node - 1]) > sum_threshold:
                    eigen_out[2 * eigen_rows], eigen_out[2 * eigen_rows + 1] = at_ms, change_dw
                    eigen_rows += 1
        held = 0
        if i < count:
            held, state[1], state[2] = 1, t_ms[i], power_dw[i]
    state[0] = held
    return mean_rows, eigen_rows


def can_hold_event(state: "Ints", held: int) -> bool:
    """No delta exceeds its window's range, so most windows need no solving."""
    low_dw = high_dw = state[2]
    for node in range(1, held):
        level_dw = state[2 * node + 2]
        if level_dw < low_dw:
            low_dw = level_dw
        elif level_dw > high_dw:
            high_dw = level_dw
    return high_dw - low_dw >= THRESHOLD_DW


def spectral_clusters(levels_dw: "Ints", kernel: "Ints", clusters: int) -> "tuple[Ints, Ints]":
    """For each reading, the mean of its cluster (SC-M) and the sum of the eigenvectors (SC-EV)."""
    nodes = len(levels_dw)
    rows = lowest_eigenvectors(path_weights(levels_dw, kernel, clusters), nodes, clusters)
    labels = k_means(rows, nodes, clusters)
    totals_dw, sizes = [0] * clusters, [0] * clusters
    for node in range(nodes):
        totals_dw[labels[node]] += levels_dw[node]
        sizes[labels[node]] += 1
    means_dw, sums = [0] * nodes, [0] * nodes
    for node in range(nodes):
        size = sizes[labels[node]]
        means_dw[node] = (2 * totals_dw[labels[node]] + size) // (2 * size)
        for column in range(clusters):
            sums[node] += rows[node * clusters + column]
    return means_dw, sums


def path_weights(levels_dw: "Ints", kernel: "Ints", clusters: int) -> "Ints":
    """The edges of Eq. 1, with the weakest ones cut.

    Only the `clusters - 1` largest changes are cut, which is where exact arithmetic would put the lowest modes.
    """
    nodes, reach_dw = len(levels_dw), len(kernel)
    weights = [0] * (nodes + 1)
    for i in range(1, nodes):
        weights[i] = kernel[min(abs(levels_dw[i] - levels_dw[i - 1]), reach_dw - 1)]
    for _ in range(clusters - 1):
        cut, largest_dw = 0, reach_dw - 1
        for i in range(1, nodes):
            change_dw = abs(levels_dw[i] - levels_dw[i - 1])
            if change_dw > largest_dw and weights[i]:
                cut, largest_dw = i, change_dw
        if not cut:
            break
        weights[cut] = 0
    return weights


def k_means(rows: "Ints", nodes: int, clusters: int) -> "Ints":
    """Lloyd's algorithm. The first centre is the first row, and each further one is the row farthest from them."""
    centres = [0] * (clusters * clusters)
    labels, distances = [0] * nodes, [0] * nodes
    farthest = 0
    for cluster in range(clusters):
        for column in range(clusters):
            centres[cluster * clusters + column] = rows[farthest * clusters + column]
        claim_nearer_rows(rows, centres, cluster, clusters, labels, distances)
        farthest = 0
        for node in range(nodes):
            if distances[node] > distances[farthest]:
                farthest = node

    before = [-1] * nodes
    for _ in range(_MAX_ROUNDS):
        totals, sizes, moved = [0] * (clusters * clusters), [0] * clusters, False
        for node in range(nodes):
            label = labels[node]
            moved = moved or label != before[node]
            before[node] = label
            sizes[label] += 1
            for column in range(clusters):
                totals[label * clusters + column] += rows[node * clusters + column]
        if not moved:
            break
        for cluster in range(clusters):
            if sizes[cluster]:
                for slot in range(cluster * clusters, (cluster + 1) * clusters):
                    centres[slot] = totals[slot] // sizes[cluster]
            claim_nearer_rows(rows, centres, cluster, clusters, labels, distances)
    return labels


def claim_nearer_rows(
    rows: "Ints", centres: "Ints", cluster: int, width: int, labels: "Ints", distances: "Ints"
) -> None:
    """Give `cluster` the rows that are nearer to its centre than to those of the clusters before it."""
    centre = cluster * width
    for node in range(len(labels)):
        distance, row = 0, node * width
        for column in range(width):
            offset = rows[row + column] - centres[centre + column]
            distance += offset * offset
        if not cluster or distance < distances[node]:
            labels[node], distances[node] = cluster, distance
