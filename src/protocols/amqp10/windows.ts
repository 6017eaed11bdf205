import type { SessionWindows } from "../../amqp10/frames/encode.ts";
import type { BeginFrame, FlowFrame } from "../../amqp10/frames/performatives.ts";
import { allowanceLeft, serialPlus } from "../../amqp10/frames/serial.ts";

/** Link credit does the slowing, so the window is wide, and only an alarm closes it. */
export const WINDOW_FRAMES = 4096;

/** How many transfer frames each side of a session may still send. */
export class Windows implements SessionWindows {
  nextIncomingId: number;
  /** What is left of the window that the broker announced last. */
  incomingWindow = 0;
  nextOutgoingId = 0;
  remoteIncomingWindow: number;
  remoteOutgoingWindow: number;
  /** What is left of the widest window so far. It is above `incomingWindow` if the client may not know of an alarm. */
  #honouredWindow = 0;

  constructor(begin: BeginFrame) {
    this.nextIncomingId = begin.nextOutgoingId;
    this.remoteIncomingWindow = begin.incomingWindow;
    this.remoteOutgoingWindow = begin.outgoingWindow;
  }

  get isLow(): boolean {
    return 2 * this.incomingWindow <= WINDOW_FRAMES;
  }

  /** To be called before the window is announced. */
  renew(isOpen: boolean): void {
    this.incomingWindow = isOpen ? WINDOW_FRAMES : 0;
    this.#honouredWindow = Math.max(this.#honouredWindow, this.incomingWindow);
  }

  /** Counts a frame from the client. Returns false if it is beyond the window. */
  received(): boolean {
    this.nextIncomingId = serialPlus(this.nextIncomingId, 1);
    if (this.incomingWindow > 0) this.incomingWindow--;
    return --this.#honouredWindow >= 0;
  }

  sent(frameCount: number): void {
    this.nextOutgoingId = serialPlus(this.nextOutgoingId, frameCount);
    this.remoteIncomingWindow -= frameCount;
  }

  update({ nextIncomingId = 0, incomingWindow, outgoingWindow }: FlowFrame): void {
    this.remoteIncomingWindow = allowanceLeft(incomingWindow, nextIncomingId, this.nextOutgoingId);
    this.remoteOutgoingWindow = outgoingWindow;
  }
}
