// Usage: copy_fetch.js FROM TO. Downloads one URL and uploads the body to the other.
async function copy(from, to) {
    const headers = {authorization: `Bearer ${process.env.KEY}`};
    const download = await fetch(from, {headers});
    const upload = await fetch(to, {method: "PUT", headers, body: await download.arrayBuffer()});
    console.log(download.status, upload.status);
}

copy(...process.argv.slice(2));
