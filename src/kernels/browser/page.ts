import { setTimeout as sleep } from 'node:timers/promises'
import { DevTools } from './devtools.js'
import { AIM, FOCUS, READ, STATUS, WHERE } from './in-page.js'

/** A page that never stops loading is used as it stands. */
const LOAD_MS = 60_000
const MAX_SCREENSHOT_HEIGHT = 16_000

interface Evaluation<Value> {
  result: { value: Value }
  exceptionDetails?: { exception?: { value?: string; description?: string } }
}

/** The browser's one tab. */
export class Page {
  #isLoading = false

  private constructor(
    readonly browser: DevTools,
    private readonly frameId: string,
    private readonly sessionId: string,
  ) {
    const follow = (event: string, isLoading: boolean): unknown =>
      browser.on(event, (params: { frameId: string }) => {
        if (params.frameId === frameId) this.#isLoading = isLoading
      })
    follow('Page.frameStartedLoading', true)
    follow('Page.frameStoppedLoading', false)
    browser.on('Page.javascriptDialogOpening', () =>
      this.#call('Page.handleJavaScriptDialog', { accept: true }).catch(() => {}),
    )
    browser.on('Inspector.targetCrashed', browser.kill)
  }

  static async launch(): Promise<Page> {
    const browser = new DevTools()
    const { targetId } = await browser.call<{ targetId: string }>('Target.createTarget', { url: 'about:blank' })
    const { sessionId } = await browser.call<{ sessionId: string }>('Target.attachToTarget', {
      targetId,
      flatten: true,
    })
    const page = new Page(browser, targetId, sessionId)
    await page.#call('Page.enable')
    return page
  }

  /** A page that answers with an error is open all the same, and the failure has its text. */
  async open(url: string): Promise<string> {
    const { errorText } = await this.#call<{ errorText?: string }>('Page.navigate', { url })
    if (errorText) {
      const isRefused = errorText.includes('TUNNEL_CONNECTION_FAILED')
      throw new Error(
        `The page did not open: ${errorText}.${isRefused ? " The sandbox's network may not allow its host." : ''}`,
      )
    }
    const where = await this.#settled()
    const status = await this.#evaluate<number>(STATUS)
    if (status >= 400) throw new Error(`The server answered ${status}.\n${(await this.read('')).slice(0, 2000)}`)
    return where
  }

  async click(target: string): Promise<string> {
    const point = await this.#evaluate<object>(AIM, target)
    for (const type of ['mousePressed', 'mouseReleased']) {
      await this.#call('Input.dispatchMouseEvent', { type, ...point, button: 'left', clickCount: 1 })
    }
    return this.#settled()
  }

  async type(target: string, text: string, submit: boolean): Promise<string> {
    if (await this.#evaluate<boolean>(FOCUS, target, text)) await this.#call('Input.insertText', { text })
    const enter = { key: 'Enter', code: 'Enter', windowsVirtualKeyCode: 13, text: '\r' }
    for (const type of submit ? ['keyDown', 'keyUp'] : [])
      await this.#call('Input.dispatchKeyEvent', { type, ...enter })
    return this.#settled()
  }

  async read(target: string): Promise<string> {
    return `${await this.#evaluate(WHERE)}\n\n${await this.#evaluate(READ, target)}`
  }

  async screenshot(fullPage: boolean): Promise<Buffer> {
    const { cssContentSize: size } = await this.#call<{ cssContentSize: { width: number; height: number } }>(
      'Page.getLayoutMetrics',
    )
    const clip = { x: 0, y: 0, width: size.width, height: Math.min(size.height, MAX_SCREENSHOT_HEIGHT), scale: 1 }
    const { data } = await this.#call<{ data: string }>(
      'Page.captureScreenshot',
      fullPage ? { clip, captureBeyondViewport: true } : {},
    )
    return Buffer.from(data, 'base64')
  }

  /** A navigation that an action causes begins a moment after it. A round trip to the page gives it that moment. */
  async #settled(): Promise<string> {
    await this.#call('Runtime.evaluate', {
      expression: 'new Promise((done) => setTimeout(done, 100))',
      awaitPromise: true,
    }).catch(() => {})
    for (const giveUpAt = performance.now() + LOAD_MS; this.#isLoading && performance.now() < giveUpAt; )
      await sleep(50)
    return this.#evaluate(WHERE)
  }

  async #evaluate<Value = string>(functionDeclaration: string, ...values: string[]): Promise<Value> {
    const world = await this.#call<object>('Page.createIsolatedWorld', { frameId: this.frameId, worldName: 'hutch' })
    const request = {
      ...world,
      functionDeclaration,
      arguments: values.map((value) => ({ value })),
      returnByValue: true,
    }
    const { result, exceptionDetails } = await this.#call<Evaluation<Value>>('Runtime.callFunctionOn', request)
    if (exceptionDetails) throw new Error(exceptionDetails.exception?.value ?? exceptionDetails.exception?.description)
    return result.value
  }

  #call<Result>(method: string, params?: object): Promise<Result> {
    return this.browser.call(method, params, this.sessionId)
  }
}
