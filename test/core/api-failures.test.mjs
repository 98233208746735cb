import assert from 'node:assert/strict';
import { call, failure, resultsIn, text, thinking } from '../stand-in/server.mjs';
import { DONE, PIXEL, startAgent } from '../support/agent.mjs';
import { until } from '../support/scratch.mjs';

const soon = { headers: { 'retry-after': '0.01' } };

describe('a failed request', () => {
  for (const fault of ['drop', 'eof', 'error']) {
    it(`is retried after a mid-stream ${fault}, with no text or call doubled`, async () => {
      const agent = await startAgent({ files: { a: 'x' } });
      const content = [
        text('Editing.'),
        call('edit_file', { path: agent.path('a'), old_text: 'x', new_text: 'xx' }),
      ];
      assert.deepEqual(await agent.turn({ content, fault }, content, 'Done.'), DONE);
      assert.deepEqual(
        agent.transcript.rows.map((row) => row.text ?? row.entry?.text ?? row.kind),
        ['Go.', 'Editing.', 'call', 'Done.', 'outcome'],
      );
      assert.equal(agent.read('a'), 'xx');
    });
  }

  it('is tried six times, then offers Retry', async () => {
    const agent = await startAgent();
    const steps = [429, 500, 504, 408, 409, 529].map((status) => failure(status, 'api_error', 'Busy', soon));
    const ending = await agent.turn(...steps, 'Back.');
    assert.deepEqual([ending.message, ending.remedy], ['The API is overloaded. (Busy)', 'retry']);
    await agent.conversation.resume();
    assert.deepEqual(agent.conversation.ending, DONE);
  });

  it('waits as long as retry-after says, until Stop', async () => {
    const agent = await startAgent();
    const turn = agent.turn(
      failure(429, 'rate_limit_error', 'Slow down', { headers: { 'retry-after': '100' } }),
    );
    const retry = await until(() => agent.transcript.activity.retry);
    assert.ok(retry.at > Date.now() + 70_000);
    await agent.conversation.stop();
    assert.deepEqual([(await turn).status, agent.transcript.activity.retry], ['stopped', undefined]);
  });

  const FINAL = [
    [failure(402, 'billing_error', 'No credit'), /billing.*No credit/, 'retry'],
    [failure(403, 'permission_error', 'No'), /not allowed/, 'setKey'],
    [failure(404, 'not_found_error', 'model'), /claude-opus-5-6 was not found/, 'settings'],
    [
      failure(429, 'rate_limit_error', 'Cap', { code: 'enforced_spend_limit_reached' }),
      /spend limit/,
      'retry',
    ],
    [
      failure(400, 'invalid_request_error', 'prompt is too long: 2 tokens > 1 maximum'),
      /no longer fits/,
      'newConversation',
    ],
    [failure(400, 'invalid_request_error', 'Needs data retention'), /Needs data retention/, 'settings'],
  ];
  for (const [step, message, remedy] of FINAL) {
    it(`is not retried after ${step.failure.status} "${step.failure.message}"`, async () => {
      const agent = await startAgent();
      const ending = await agent.turn(step);
      assert.match(ending.message, message);
      assert.deepEqual([ending.remedy, agent.api.received.length], [remedy, 1]);
    });
  }

  it('sets rejected thinking aside for good', async () => {
    const agent = await startAgent();
    await agent.turn([thinking('Old'), text('One.')]);
    const bound = failure(
      400,
      'invalid_request_error',
      'messages.1.content.0: The block is bound to a different conversation',
    );
    assert.deepEqual(await agent.turn(bound, [thinking('New'), text('Two.')]), DONE);
    await agent.turn('Three.');
    const sent = agent.api.requests
      .at(-1)
      .messages.flatMap(({ content }) => content.flatMap((block) => block.thinking ?? []));
    assert.deepEqual(sent, ['New']);
  });

  it('sets a rejected image aside', async () => {
    const agent = await startAgent({ files: { 'a.png': PIXEL } });
    const rejected = failure(400, 'invalid_request_error', 'Bad', { code: 'media_processing_failed' });
    assert.deepEqual(
      await agent.turn(
        [thinking('See'), call('read_file', { path: agent.path('a.png') })],
        rejected,
        'Done.',
      ),
      DONE,
    );
    assert.match(resultsIn(agent.api.requests.at(-1))[0].text, /left out/);
  });
});
