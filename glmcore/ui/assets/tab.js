// What only the tab can do: hold the token of its work, keep the browser's history in step with the app's,
// notice that the connection has come back, and tell a double click from two clicks.
const STORE = "glm-explorer"
const REPEATABLE = ".st-key-undo, .st-key-redo, .st-key-reading, .st-key-presenting"
const replace = history.replaceState.bind(history)
const push = history.pushState.bind(history)

let held = { token: "", edited: false }
let server
// Streamlit adds an entry for a change of page and for each change of address. While one is open, they all go into it.
let entryIsOpen = true

function hold(changes) {
  held = { ...held, ...changes }
  try {
    sessionStorage.setItem(STORE, JSON.stringify(held))
    if (held.edited) document.cookie = `${server.data.cookie}=1; path=/; SameSite=Strict`
  } catch {
    // With storage blocked, the work still outlasts a dropped connection.
  }
}

function report(bookmark = history.state?.bookmark ?? "") {
  server.setStateValue("report", { ...held, bookmark, nonce: Math.random() })
}

function fileEntry(heading) {
  const { bookmark, page, edited } = heading?.dataset ?? {}
  if (!bookmark || held.token !== server.data.token || !location.pathname.endsWith(`/${page}`)) return
  const filed = history.state?.bookmark
  ;(filed && filed !== bookmark && !entryIsOpen ? push : replace)({ bookmark }, "", location.href)
  entryIsOpen = false
  if (edited && !held.edited) hold({ edited: true })
}

function followHistory() {
  history.pushState = (...entry) => {
    ;(entryIsOpen ? replace : push)(...entry)
    entryIsOpen = true
  }
  for (const action of ["pointerdown", "click", "keydown", "change", "drop"]) {
    addEventListener(action, () => (entryIsOpen = false), true)
  }
  // Streamlit answers Back by sending the address, and is made to send it again with the bookmark in it. A report
  // would leave later, with the values of controls that the first rerun has replaced.
  addEventListener("popstate", ({ state }) => {
    entryIsOpen = true
    if (!state?.bookmark) return
    const [address, marked] = [location.href, new URL(location.href)]
    marked.searchParams.set(server.data.parameter, state.bookmark)
    replace(state, "", marked)
    dispatchEvent(new PopStateEvent("popstate"))
    replace(state, "", address)
  })
  // A heading has an animation in state.css, which starts whenever it is drawn anew. Watching the document would cost more.
  addEventListener("animationstart", event => fileEntry(event.target), true)
}

// After a restart the page's widgets belong to no session, and Streamlit would ignore them.
function followConnection() {
  const app = document.querySelector(".stApp")
  const changed = () => app.dataset.testConnectionState === "CONNECTED" && report()
  new MutationObserver(changed).observe(app, { attributeFilter: ["data-test-connection-state"] })
  addEventListener("focus", () => server.data.watches && !document.querySelector("[data-test-script-state=running]") && report(""))
}

// The second click would land on whatever the first has moved under the pointer.
function dropSecondClicks() {
  let last = { timeStamp: -Infinity }
  const clicked = event => {
    const isNear = Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < 8
    const isSecond = event.detail > 1 || (event.detail === 1 && isNear && event.timeStamp - last.timeStamp < 300)
    last = event
    if (isSecond && event.target.closest?.(".stButton button") && !event.target.closest(REPEATABLE)) {
      event.preventDefault()
      event.stopPropagation()
    }
  }
  addEventListener("click", clicked, true)
}

export default function (connection) {
  const isFirst = !server
  server = connection
  if (isFirst) {
    try {
      held = JSON.parse(sessionStorage.getItem(STORE)) ?? held
    } catch {
      // Storage is blocked.
    }
    followHistory()
    followConnection()
    dropSecondClicks()
  }
  const { token, heard, waits, edited } = server.data
  if (held.token !== token && heard !== held.token && (held.token || waits)) return report()
  const isNew = held.token !== token
  hold({ token, edited: edited || (held.edited && !isNew) })
  if (isFirst || isNew) fileEntry(document.querySelector("h1[data-bookmark]"))
}
