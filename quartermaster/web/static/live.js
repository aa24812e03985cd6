// The connection over which the server says that something has changed.

const SILENCE_MS = 25_000; // The server speaks at least every ten seconds.
const RETRY_MS = 1_500;

/**
 * Stay connected for as long as the page is in view.
 * @param {() => void} onChange Also called on each connection.
 * @param {(connected: boolean) => void} onState
 */
export function listen(onChange, onState) {
  /** @type {EventSource | undefined} */
  let source;
  let timer = 0;

  function hangUp() {
    source?.close();
    clearTimeout(timer);
  }

  function lost() {
    hangUp();
    onState(false);
    timer = setTimeout(connect, RETRY_MS);
  }

  function expectMore() {
    clearTimeout(timer);
    timer = setTimeout(lost, SILENCE_MS);
  }

  function connect() {
    hangUp();
    // A hidden tab costs the server nothing, and leaves the browser's few connections to those in view.
    if (document.hidden) return;
    source = new EventSource("/page/events");
    source.onerror = lost;
    source.addEventListener("beat", expectMore);
    source.addEventListener("change", () => {
      expectMore();
      onState(true);
      onChange();
    });
    expectMore();
  }

  document.addEventListener("visibilitychange", connect);
  addEventListener("offline", lost);
  connect();
}
