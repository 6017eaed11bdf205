/** Message ids, lowest first. */
export class IdHeap {
  readonly #ids: number[] = [];

  get size(): number {
    return this.#ids.length;
  }

  get lowest(): number | undefined {
    return this.#ids[0];
  }

  push(id: number): void {
    const ids = this.#ids;
    let at = ids.length;
    for (let parent = (at - 1) >> 1; at > 0 && (ids[parent] as number) > id; parent = (at - 1) >> 1) {
      ids[at] = ids[parent] as number;
      at = parent;
    }
    ids[at] = id;
  }

  pop(): void {
    const ids = this.#ids;
    const moved = ids.pop();
    if (moved === undefined || ids.length === 0) return;
    let at = 0;
    for (let child = 1; child < ids.length; child = 2 * at + 1) {
      if (child + 1 < ids.length && (ids[child + 1] as number) < (ids[child] as number)) child++;
      if ((ids[child] as number) >= moved) break;
      ids[at] = ids[child] as number;
      at = child;
    }
    ids[at] = moved;
  }
}
