// Arrow keys and clickers press the page's own buttons. Clickers send Page Up and Page Down.
const BUTTONS = { ArrowRight: "next", PageDown: "next", ArrowLeft: "back", PageUp: "back", Escape: "leave" }
const USES_ARROWS = "input, textarea, select, [role=slider], [role=radio], [role=radiogroup], [role=tab], [role=listbox]"

function press(event) {
  const name = BUTTONS[event.key]
  if (!name || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return
  if (document.querySelector("[role=dialog]")) return
  if (event.key.startsWith("Arrow") && event.target.closest?.(USES_ARROWS)) return
  const button = document.querySelector(`.st-key-hall-${name} button`)
  if (!button) return
  event.preventDefault()
  event.stopPropagation()
  button.click()
}

export default function () {
  document.addEventListener("keydown", press, true)
  return () => document.removeEventListener("keydown", press, true)
}
