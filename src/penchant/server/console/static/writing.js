// Changes to the server happen one at a time, and one gesture makes one.

const DOUBLE_TAP_MS = 500; // the second tap of a double tap comes within this

let isWriting = false;

function setWriting(now) {
  isWriting = now;
  document.body.classList.toggle("writing", now);
}

/** Runs `action`, unless another is under way. */
export async function write(action) {
  if (isWriting) return;
  setWriting(true);
  try {
    await action();
  } finally {
    setWriting(false);
  }
}

// By a double click's second half, or a held key's repeat, another button may be in that place.
function ignore(event) {
  event.preventDefault();
  event.stopPropagation();
}

// Not every phone counts a double tap in `detail`.
let tap = { at: -Infinity, isSecond: false };

addEventListener("pointerdown", ({ pointerType, timeStamp }) => {
  tap = { at: timeStamp, isSecond: pointerType === "touch" && timeStamp - tap.at < DOUBLE_TAP_MS };
});
addEventListener(
  "click",
  (event) => {
    const isSecond = event.detail > 1 || (event.detail === 1 && tap.isSecond);
    if (isSecond && event.target.closest("button")) ignore(event);
  },
  true,
);
addEventListener(
  "keydown",
  (event) => event.repeat && event.key === "Enter" && ignore(event),
  true,
);
