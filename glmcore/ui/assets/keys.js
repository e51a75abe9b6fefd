// Moves through a lesson by key, clicker or button, and brings what changed into view. Clickers send Page Up and Down.
const MOVES = { ArrowRight: 1, PageDown: 1, ArrowLeft: -1, PageUp: -1 }
const USES_ARROWS = "input, textarea, select, [role=slider], [role=radio], [role=radiogroup], [role=tab], [role=listbox]"
const PATIENCE = 10_000

// Streamlit merges the presses that arrive during a rerun, so they wait here and go one at a time.
const waiting = []
let server, sent, shown

function send() {
  if (sent || !waiting.length) return
  sent = { id: Math.random(), ...waiting.shift() }
  server.setStateValue("press", { ...sent })
  sent.timer = setTimeout(forget, PATIENCE)
}

function forget() {
  clearTimeout(sent?.timer)
  sent = undefined
  waiting.length = 0
}

function move(by, event) {
  event.preventDefault()
  event.stopPropagation()
  // Behind other presses, the box on the screen belongs to a step that this press will not meet.
  waiting.push({ by, typed: sent ? null : (document.querySelector(".st-key-typed input")?.value ?? null) })
  send()
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || document.querySelector("[role=dialog]")) return
  if (event.key === "Escape") return document.querySelector(".st-key-hall-leave button")?.click()
  if (!MOVES[event.key] || !server.data.place) return
  if (event.key.startsWith("Arrow") && event.target.closest?.(USES_ARROWS)) return
  // A key that is held down must not run on after it is let go.
  if (event.repeat && sent) event.preventDefault()
  else move(MOVES[event.key], event)
}

function onClick(event) {
  const button = event.target.closest?.(":is(.st-key-hall-next, .st-key-hall-back) button")
  if (button) move(button.closest(".st-key-hall-next") ? 1 : -1, event)
}

// The answer is drawn after this runs, and a picture that takes the place of another may be later still.
function showAnswer(place, frames = 600) {
  if (shown?.place !== place || !shown.revealed || !frames) return
  const answer = document.querySelector(".st-key-step-words .answer")
  if (!answer || document.querySelector("[data-test-script-state=running]")) {
    return requestAnimationFrame(() => showAnswer(place, frames - 1))
  }
  const picture = document.querySelector(".st-key-step-picture")
  const isStacked = picture?.getBoundingClientRect().top > answer.getBoundingClientRect().bottom
  // What else has changed is below it, unless that is the marked choices.
  answer.scrollIntoView({ block: isStacked && !document.querySelector(".st-key-choices") ? "start" : "nearest" })
}

function follow({ place, revealed }) {
  const before = shown
  shown = { place, revealed }
  if (before?.place !== place) document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0)
  else if (revealed && !before.revealed) showAnswer(place)
}

export default function (connection) {
  server = connection
  if (sent?.id === server.data.pressed) {
    clearTimeout(sent?.timer)
    sent = undefined
    send()
  }
  follow(server.data)
  document.addEventListener("keydown", onKey, true)
  document.addEventListener("click", onClick, true)
  return () => {
    document.removeEventListener("keydown", onKey, true)
    document.removeEventListener("click", onClick, true)
    forget()
  }
}
