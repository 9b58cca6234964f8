// The stretch of an axis that is in view, and how zooming, panning and new data move it.

const LEAST_STEPS = 4;

export class Window {
  /** The ends of all data, and of those that are shown until the user zooms. */
  all = [0, 1];
  usual = [0, 1];
  step = 1; // the usual distance between points
  focus = undefined; // the place that zooming keeps in view
  #range = null; // null shows the usual stretch

  get ends() {
    return this.#range ?? this.usual;
  }

  get isUsual() {
    return !this.#range;
  }

  /** Whether the newest data are in view, in which case they stay so. */
  get isFollowing() {
    return this.ends[1] >= this.all[1];
  }

  /** Takes new bounds of the data. A view that follows them grows, or slides if it has no focus. */
  setData({ all, usual = all, step, focus }) {
    const [wasFollowing, [from, to]] = [this.isFollowing, this.ends];
    [this.all, this.usual] = [all, usual].map(([a, b]) => (b > a ? [a, b] : [a - 1, b + 1]));
    [this.step, this.focus] = [step, focus];
    if (!this.#range) return;
    const shift = wasFollowing ? this.all[1] - to : 0;
    this.set([this.#hasFocus ? from : from + shift, to + shift]);
  }

  /** Shows a range, moved so that it lies within the data, or with null the usual one. */
  set(wanted) {
    if (!wanted) return void (this.#range = null);
    const [first, last] = this.all;
    const width = Math.min(Math.max(wanted[1] - wanted[0], LEAST_STEPS * this.step), last - first);
    const from = Math.max(wanted[0], first);
    this.#range =
      from + width >= last - this.step / 2 ? [last - width, last] : [from, from + width];
    if (width === last - first && first === this.usual[0] && last === this.usual[1])
      this.#range = null;
  }

  /** Widens the view by a factor about a place: by default the focus, the end or the middle. */
  zoom(factor, about = undefined) {
    const [from, to] = this.ends;
    if (about === undefined && this.#hasFocus) {
      const half = (factor * (to - from)) / 2;
      return this.set([this.focus - half, this.focus + half]);
    }
    const fixed = about ?? (this.isFollowing ? to : (from + to) / 2);
    this.set([from, to].map((end) => fixed + factor * (end - fixed)));
  }

  /** Moves the view by a share of its width. */
  pan(share) {
    const [from, to] = this.ends;
    this.set([from, to].map((end) => end + share * (to - from)));
  }

  panToEnd() {
    this.set(this.ends.map((end) => end + this.all[1] - this.ends[1]));
  }

  get #hasFocus() {
    return this.ends[0] <= this.focus && this.focus <= this.ends[1];
  }
}
