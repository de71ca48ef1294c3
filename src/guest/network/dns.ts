// As much of DNS (RFC 1035) as a stub resolver needs in order to be given one IPv4 address.

const HEADER_BYTES = 12
const TYPE_A = 1
const [NO_ERROR, SERVER_FAILURE, NO_SUCH_NAME] = [0, 2, 3]

/** A pointer to the question's name, type A, class IN, a lifetime of 0 s, and 4 bytes to follow. */
const ANSWER_HEAD = Buffer.of(0xc0, HEADER_BYTES, 0, TYPE_A, 0, 1, 0, 0, 0, 0, 0, 4)

/** The reply to a query, or nothing if it is not one. Every name lacks records of any other type. */
export async function answerQuery(
  query: Buffer,
  addressOf: (name: string) => Promise<string | undefined>,
): Promise<Buffer | undefined> {
  const labels: string[] = []
  let at = HEADER_BYTES
  for (let length = query[at]; length; length = query[at]) {
    if (length > 63) return undefined
    labels.push(query.toString('latin1', at + 1, at + 1 + length))
    at += 1 + length
  }
  const end = at + 5
  if (end > Math.min(query.length, 280) || query.readUInt16BE(2) & 0xf800) return undefined

  const reply = (code: number, address?: string): Buffer => {
    const header = Buffer.of(...query.subarray(0, 2), 0x85, 0x80 | code, 0, 1, 0, address ? 1 : 0, 0, 0, 0, 0)
    const answer = address ? [ANSWER_HEAD, Buffer.from(address.split('.').map(Number))] : []
    return Buffer.concat([header, query.subarray(HEADER_BYTES, end), ...answer])
  }
  if (query.readUInt16BE(at + 1) !== TYPE_A) return reply(NO_ERROR)
  return addressOf(labels.join('.').toLowerCase()).then(
    (address) => reply(address ? NO_ERROR : NO_SUCH_NAME, address),
    () => reply(SERVER_FAILURE),
  )
}
