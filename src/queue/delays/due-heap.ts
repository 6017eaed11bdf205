export interface DueEntry {
  readonly key: number;
  readonly dueAtMs: number;
  readonly enqueuedAtMs: number;
}

interface HeapNode extends DueEntry {
  dueAtMs: number;
  enqueuedAtMs: number;
  index: number;
}

/** A binary heap of keys, in the order of `precedes`. */
export class DueHeap {
  readonly #nodes: HeapNode[] = [];
  readonly #byKey = new Map<number, HeapNode>();

  get first(): DueEntry | undefined {
    return this.#nodes[0];
  }

  /** Up to `limit` of the entries whose times are no later than `untilMs`, in no order. */
  entriesUntil(untilMs: number, limit: number): DueEntry[] {
    const found: DueEntry[] = [];
    const visit = (index: number): void => {
      const node = this.#nodes[index];
      if (!node || node.dueAtMs > untilMs || found.length === limit) return;
      found.push(node);
      visit(2 * index + 1);
      visit(2 * index + 2);
    };
    visit(0);
    return found;
  }

  /** Adds the key, or gives it these times if that moves it ahead. */
  advance(key: number, dueAtMs: number, enqueuedAtMs = 0): void {
    let node = this.#byKey.get(key);
    if (!node) {
      node = { key, dueAtMs, enqueuedAtMs, index: this.#nodes.length };
      this.#nodes.push(node);
      this.#byKey.set(key, node);
    } else if (precedes({ key, dueAtMs, enqueuedAtMs }, node)) {
      node.dueAtMs = dueAtMs;
      node.enqueuedAtMs = enqueuedAtMs;
    }
    this.#siftUp(node);
  }

  delete(key: number): void {
    const node = this.#byKey.get(key);
    if (!node) return;
    const last = this.#nodes.at(-1) as HeapNode;
    this.#swap(node, last);
    this.#nodes.pop();
    this.#byKey.delete(key);
    if (last === node) return;
    this.#siftUp(last);
    this.#siftDown(last);
  }

  clear(): void {
    this.#nodes.length = 0;
    this.#byKey.clear();
  }

  #siftUp(node: HeapNode): void {
    while (node.index > 0) {
      const parent = this.#nodes[(node.index - 1) >> 1] as HeapNode;
      if (!precedes(node, parent)) return;
      this.#swap(node, parent);
    }
  }

  #siftDown(node: HeapNode): void {
    for (;;) {
      const [left, right] = [this.#nodes[2 * node.index + 1], this.#nodes[2 * node.index + 2]];
      const child = left && right && precedes(right, left) ? right : left;
      if (!child || !precedes(child, node)) return;
      this.#swap(node, child);
    }
  }

  #swap(a: HeapNode, b: HeapNode): void {
    const { index } = a;
    a.index = b.index;
    b.index = index;
    this.#nodes[a.index] = a;
    this.#nodes[b.index] = b;
  }
}

/** Of equal due times, the one that entered its queue first. The key alone would not say, since sorting changes ids. */
export function precedes(a: DueEntry, b: DueEntry): boolean {
  return (a.dueAtMs - b.dueAtMs || a.enqueuedAtMs - b.enqueuedAtMs || a.key - b.key) < 0;
}
