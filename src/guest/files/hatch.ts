// The guest's side of the hatch. Both disks are read and written directly, so its processor touches none of the bytes.
import { constants, fstatSync, openSync, readSync, writeFileSync, writeSync } from 'node:fs'
import type { AtPath, WriteRequest } from '../../protocol/file-schemas.js'
import { PARCEL_BYTES, SLOTS, slotOffset, WORTH_A_PARCEL_BYTES } from '../../protocol/hatch.js'
import type { GuestOperations } from '../../protocol/operations.js'
import type { CallContext } from '../../protocol/peer.js'
import { chunksOf } from '../../protocol/transfer-reader.js'
import { directBuffer, setDirect } from '../linux.js'
import { openToRead, replaceFile } from './contents.js'

const DEVICE = '/dev/vdd'

/** Direct I/O takes whole blocks only. */
const BLOCK_BYTES = 4096
const roundUp = (bytes: number): number => Math.ceil(bytes / BLOCK_BYTES) * BLOCK_BYTES

let opened: { fd: number; buffer: Buffer } | undefined

/** All transfers share its buffer, so none may await between filling it and emptying it. */
const hatch = (): NonNullable<typeof opened> =>
  (opened ??= { fd: openSync(DEVICE, constants.O_RDWR | constants.O_DIRECT), buffer: directBuffer(PARCEL_BYTES) })

export async function sendFile(
  request: AtPath,
  { input, send }: CallContext<GuestOperations['hatch.read']>,
): Promise<void> {
  using file = openToRead(request)
  const receipts = input[Symbol.asyncIterator]()
  const isLarge = fstatSync(file.fd).size >= WORTH_A_PARCEL_BYTES
  for (let nth = 0, length = PARCEL_BYTES; isLarge && length === PARCEL_BYTES; nth++) {
    if (nth >= SLOTS) await receipts.next()
    const { fd, buffer } = hatch()
    length = directly(file.fd, () => readSync(file.fd, buffer))
    if (length === 0) break
    writeSync(fd, buffer, 0, roundUp(length), slotOffset('out', nth))
    await send(length)
  }
  for (const chunk of chunksOf(file.fd)) await send(null, chunk)
}

export function receiveFile(
  request: WriteRequest,
  { input, send }: CallContext<GuestOperations['hatch.write']>,
): Promise<void> {
  return replaceFile(request, async (file) => {
    let nth = 0
    for await (const { head: length, body } of input) {
      if (length === null) writeFileSync(file, body)
      else {
        const { fd, buffer } = hatch()
        const whole = length - (length % BLOCK_BYTES)
        readSync(fd, buffer, 0, roundUp(length), slotOffset('in', nth++))
        directly(file, () => writeFileSync(file, buffer.subarray(0, whole)))
        writeFileSync(file, buffer.subarray(whole, length))
        await send(null)
      }
    }
  })
}

function directly<T>(fd: number, transfer: () => T): T {
  setDirect(fd, true)
  try {
    return transfer()
  } finally {
    setDirect(fd, false)
  }
}
