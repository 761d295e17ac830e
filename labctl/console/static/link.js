// The WebSocket. Asking for the next status also tells the console that this page is still there.

const SILENCE_MS = 2000;
const RETRY_MS = 1000;

export class Link {
  // `onStatus` gets null while the console is silent.
  constructor(onStatus, onFrame) {
    Object.assign(this, { onStatus, onFrame });
    this.connect();
  }

  connect() {
    const url = new URL("link", location.href);
    url.protocol = "ws:";
    url.hash = "";
    this.socket = Object.assign(new WebSocket(url), { binaryType: "arraybuffer" });
    this.awaitsFrame = false;
    this.socket.onopen = () => this.socket.send("status");
    this.socket.onmessage = ({ data }) => this.receive(data);
    this.socket.onclose = () => {
      this.onStatus(null);
      setTimeout(() => this.connect(), RETRY_MS);
    };
  }

  receive(data) {
    if (typeof data !== "string") {
      this.awaitsFrame = false;
      this.onFrame(data);
      return;
    }
    this.socket.send("status");
    clearTimeout(this.watchdog);
    this.watchdog = setTimeout(() => this.onStatus(null), SILENCE_MS);
    this.onStatus(JSON.parse(data));
  }

  askForFrame() {
    if (this.awaitsFrame || this.socket.readyState !== WebSocket.OPEN) return;
    this.awaitsFrame = true;
    this.socket.send("frame");
  }
}
