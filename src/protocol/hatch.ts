// A VM's hatch is a small disk that both sides read and write. A large file passes through it in parcels, which QEMU
// copies at the host's speed; on the channel, the guest's processor would copy every byte several times.

export const PARCEL_BYTES = 8 * 2 ** 20

/** How many parcels may be on their way in each direction. */
export const SLOTS = 2

export const HATCH_BYTES = 2 * SLOTS * PARCEL_BYTES

/** Less than this goes faster on the channel. */
export const WORTH_A_PARCEL_BYTES = 256 * 1024

/** Where the nth parcel of a transfer lies. */
export const slotOffset = (way: 'in' | 'out', nth: number): number =>
  ((way === 'in' ? 0 : SLOTS) + (nth % SLOTS)) * PARCEL_BYTES
