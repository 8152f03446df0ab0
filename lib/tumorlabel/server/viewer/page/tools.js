// The mouse tools. All are OHIF's own, but for one that marks the clicks.

/** The brush and the eraser paint values of their own, so that a stroke is known whole, even over the model's pixels. */
export const STROKE_VALUES = { brush: 2, eraser: 3 };

const MARKS = { foreground: "#35e06a", background: "#ff5a5a" };

/**
 * @param {Ohif} toolGroupService
 * @param {(kind: ClickKind) => number[][]} marks Where the shown slice's clicks lie on the canvas.
 * @returns {Ohif} The tool group.
 */
export function createTools(toolGroupService, marks) {
  const { BaseTool, Enums, addTool, drawing } = cornerstoneTools;

  class ClickTool extends BaseTool {
    static toolName = "click";

    /** @param {Ohif} props */
    constructor(props) {
      super(props, { supportedInteractionTypes: ["Mouse"] });
    }

    /** @param {Ohif} _element @param {Ohif} svg */
    renderAnnotation(_element, svg) {
      for (const kind of /** @type {ClickKind[]} */ (Object.keys(MARKS))) {
        marks(kind).forEach((centre, n) => {
          drawing.drawCircle(svg, kind, `${n}`, centre, 4, { color: "black", fill: MARKS[kind], width: 1 });
        });
      }
    }
  }

  addTool(ClickTool);
  const on = (/** @type {string} */ button) => [{ mouseButton: Enums.MouseBindings[button] }];
  return toolGroupService.createToolGroupAndAddTools("default", {
    active: [
      { toolName: "click", bindings: on("Primary") },
      { toolName: "Pan", bindings: on("Auxiliary") },
      { toolName: "Zoom", bindings: on("Secondary") },
      { toolName: "StackScroll", bindings: on("Wheel") },
    ],
    passive: [
      { toolName: "WindowLevel" },
      ...Object.keys(STROKE_VALUES).map((toolName) => ({ toolName, parentTool: "Brush" })),
    ],
  });
}

/**
 * Cornerstone holds back a press for 400 ms in case it becomes a double click, unless the mouse moves on.
 * @param {HTMLElement} target
 * @param {MouseEvent} release
 */
export function finishPress(target, { clientX, clientY }) {
  for (const step of [10, 0]) target.dispatchEvent(new MouseEvent("mousemove", { clientX: clientX + step, clientY }));
}
