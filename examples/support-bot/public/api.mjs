/** A GET, or a POST if there is a body. Throws the server's own message. */
export async function api(path, body) {
  const post = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  const response = await fetch(path, body && post).catch(() => {
    throw new Error('The server cannot be reached. Try again.');
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}
