// One sentence for each term that the page uses, shown wherever the term is.

export const ORDER =
  "The order is how many earlier values it takes to predict the next: 0 is plain noise.";
export const LATENT_DIMENSION =
  "The latent dimension is how many hidden factors move the channels together.";
export const EVIDENCE =
  "Evidence is how much better a change explains the data than no change does: each bit doubles the odds.";
export const SIZE =
  "Size is how far a stream moved, in multiples of how far it usually moves: from 6.8 it is a warning, and from 20 critical, unless the move is towards normal or only ends a ramp.";

/** Why evidence that passed its threshold raised no alarm, by the name of the veto. */
export const VETOES = {
  too_few_points: "it lasted under five observations",
  same_change: "it was more of the last alarm's change",
  habit: "the stream often does this",
  not_plain: "the season or the other channels account for it",
  timing: "the season had only shifted in time",
  min_change: "it was below min_change",
  direction: "it went the way that the setting direction leaves out",
};
export const NO_ONSET = "no start of a change stood out";

/** A stream's status in words. "Silent" would be taken for "silenced". */
export const statusText = (status) => (status === "silent" ? "not sending" : status);

/** The choices of a filter by least severity. */
export const SEVERITIES = { "": "any", warning: "warning or worse", critical: "critical" };
