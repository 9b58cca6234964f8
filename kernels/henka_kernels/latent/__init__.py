"""Change detection for several channels, with Sato's sparse VAR with latent variables.

    s_t = A s_(t-1) + w,   w ~ N(0, Gamma)
    x_t = c + B x_(t-1) + C s_t + v,   v ~ N(0, Sigma)

x_t is a row of standardised channels, and s_t holds the latent variables, also called factors or
states. Their number is the latent dimension. The model is fitted to a regime's recent rows, a
Kalman filter whitens its prediction errors, and change statistics are computed from those.

In array shapes, n counts rows, k factors, `channels` all of a stream's channels, and d those that
are modelled. The entry point is `tracker.LatentTracker`.
"""
