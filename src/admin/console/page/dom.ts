// Text enters the page only as text nodes, and the Content-Security-Policy refuses any other way.

export type Child = Node | string | false | null | undefined;

/** Whatever would reorder or hide the text around a name. */
const CONTROL = /[\p{Cc}\p{Bidi_Control}]/gu;

export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  fill(element, ...children);
  return element;
}

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(
    ...children.flatMap((child) => (typeof child === "string" ? child.replace(CONTROL, "\uFFFD") : child || [])),
  );
}

export function svg(tag: "svg" | "path", attributes: Record<string, string>, ...children: Node[]): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function byId<Found extends Element = HTMLElement>(id: string): Found {
  return document.querySelector<Found>(`#${id}`) as Found;
}

/** A user's name for something. It is cut where it does not fit, and shows in full under the pointer. */
export function named(text: string): HTMLElement {
  return Object.assign(el("bdi", "name", text), { title: text });
}

export function badge(text: string, tone: "" | "good" | "warn" | "bad" = ""): HTMLElement {
  return el("span", `badge ${tone}`, text.replace("_", " "));
}

export function row(label: Child, value: Child): HTMLElement {
  return el("div", "row", el("span", "", label), el("b", "", value));
}

export function meter(label: string, value: string, share: number, tone: "" | "warn" | "bad" = ""): HTMLElement {
  const level = el("i", tone);
  level.style.width = `${100 * Math.min(1, Math.max(0, share || 0))}%`;
  return el("div", "", row(label, value), el("div", "meter", level));
}
