// The HTTP and WebSocket client of the daemon.

const RECONNECT_DELAY_MS = 500;
const SOCKET_TIMEOUT_MS = 15_000; // on a slow machine, heartbeats can stop for several seconds
const REQUEST_TIMEOUT_MS = 30_000;

export class DaemonConnection {
  /** `pageUrl` is the URL of any page of the daemon, including its token. */
  constructor(pageUrl) {
    this.pageUrl = new URL(pageUrl);
  }

  buildUrl(path, query = {}) {
    const url = new URL(path, this.pageUrl);
    url.search = new URLSearchParams({ token: this.pageUrl.searchParams.get("token"), ...query });
    return url;
  }

  /** Sends a GET, or a POST if `body` is given. An error response throws an Error with its HTTP `status`. */
  async requestJson(path, { query, body } = {}) {
    const response = await fetch(this.buildUrl(path, query), {
      ...(body && { method: "POST", body: JSON.stringify(body) }),
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    if (response.ok) return response.json();
    const { status } = response;
    const { error } = await response.json().catch(() => ({}));
    throw Object.assign(new Error(error ?? `the daemon returned HTTP status ${status}`), { status });
  }

  /** Calls `onMessage` for each message. Resolves when it returns true, or the socket closes or times out. */
  readSocket(path, query, onMessage) {
    const socket = new WebSocket(this.buildUrl(path, query).href.replace(/^http/, "ws"));
    return new Promise((resolve) => {
      let hasRecentMessage = true;
      const watchdog = setInterval(
        () => (hasRecentMessage ? (hasRecentMessage = false) : closeSocket()),
        SOCKET_TIMEOUT_MS,
      );
      function closeSocket() {
        clearInterval(watchdog);
        socket.onmessage = socket.onclose = null;
        socket.close();
        resolve();
      }
      socket.onclose = closeSocket;
      socket.onmessage = ({ data }) => {
        hasRecentMessage = true;
        if (onMessage(JSON.parse(data)) === true) closeSocket();
      };
    });
  }

  /** Returns the first message of the WebSocket at `path`. Throws if it closes without one. */
  async readMessage(path) {
    let firstMessage = null;
    await this.readSocket(path, {}, (message) => Boolean((firstMessage = message)));
    if (!firstMessage) throw new Error(`no message from ${path}`);
    return firstMessage;
  }

  /** Reads `/events` and reconnects indefinitely. `prepareQuery()` runs before each attempt, and may throw. */
  async followEvents({ prepareQuery, onEvent, onDisconnect }) {
    for (;;) {
      let isUnauthorized = false;
      try {
        await this.readSocket("/events", await prepareQuery(), onEvent);
      } catch (error) {
        isUnauthorized = error.status === 401 || error.status === 403;
      }
      onDisconnect(isUnauthorized);
      await new Promise((resolve) => setTimeout(resolve, RECONNECT_DELAY_MS));
    }
  }
}
