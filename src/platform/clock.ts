export interface Timer {
  cancel(): void;
}

export interface Clock {
  /** Monotonic, from an arbitrary start. */
  nowMs(): number;
  /** Since the Unix epoch. It may jump, so it never times anything. */
  wallMs(): number;
  after(delayMs: number, action: () => void): Timer;
  every(periodMs: number, action: () => void): Timer;
  /** Runs `action` once the event loop has handled the I/O that is ready now. */
  soon(action: () => void): void;
}

export const nodeClock: Clock = {
  nowMs: (): number => performance.now(),
  wallMs: (): number => Date.now(),
  after(delayMs: number, action: () => void): Timer {
    const timeout = setTimeout(action, delayMs);
    return { cancel: (): void => clearTimeout(timeout) };
  },
  every(periodMs: number, action: () => void): Timer {
    const interval = setInterval(action, periodMs);
    return { cancel: (): void => clearInterval(interval) };
  },
  soon(action: () => void): void {
    setImmediate(action);
  },
};
