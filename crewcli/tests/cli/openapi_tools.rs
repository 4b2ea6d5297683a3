//! An OpenAPI document as tools, against an API that repeats each request. `scripts/interop` has a real FastAPI app.

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{crew, results_of, with, with_tools};

const DOCUMENT: &str = r##"
openapi: 3.0.3
info: { title: Shop, version: 1 }
paths:
  /orders/{id}:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    get:
      operationId: getOrder
      summary: Gets an order
      parameters:
        - { name: tag, in: query, schema: { type: array, items: { type: string } } }
        - { name: filter, in: query, schema: { type: object } }
        - { name: X-Trace, in: header, schema: { type: string } }
        - { name: Authorization, in: header, schema: { type: string } }
    put:
      operationId: replaceOrder
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "parts.yaml#/Order" } } }
  /orders/{id}/refund:
    post:
      parameters: [{ $ref: "#/components/parameters/Id" }]
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: { type: object, properties: { amount: { type: number }, why: { type: string } } }
  /orders/purge:
    put: { operationId: purge }
  /broken:
    put: { operationId: torn, parameters: [{ $ref: "torn.yaml#/Id" }] }
    get: { operationId: lost, parameters: [{ $ref: "#/nowhere" }] }
    post: { operationId: upload, requestBody: { content: { image/png: {} } } }
components:
  parameters:
    Id: { name: id, in: path, required: true, schema: { type: string } }
"##;
const PARTS: &str = r##"
Order:
  type: object
  required: [count]
  properties:
    count: { type: integer, minimum: "1", maximum: n/a }
    note: { type: string, nullable: true }
    parent: { $ref: "#/Order" }
"##;

fn shop(api: &MockModel, more: Value) -> Project {
    let headers = json!({ "Authorization": "Bearer ${SHOP_TOKEN}" });
    let shop = json!({ "openapi": "shop.yaml", "base_url": format!("{}/v2", api.origin), "headers": headers });
    let project = with_tools(json!({ "shop": with(shop, more) }));
    project.write("torn.yaml", "Id: [");
    project.write("shop.yaml", DOCUMENT).write("parts.yaml", PARTS).write(".env", "SHOP_TOKEN=tok-91f3a7c2d4e5");
    project
}

fn api() -> MockModel {
    MockModel::answering(|request| match request.path().as_str() {
        "/v2/orders/gone" => Reply::json(404, json!({ "detail": "No such order" })),
        _ => Reply::json(200, json!({ "seen": request.header("authorization") })),
    })
}

#[test]
fn each_argument_goes_where_the_document_says() {
    let api = api();
    let calls = [
        ("shop_get_order", json!({ "id": "a b?c#d", "tag": ["x&y=z", "é"], "X-Trace": "7" })),
        ("shop_replace_order", json!({ "id": "1", "count": 2, "parent": { "count": 1 } })),
        ("shop_post_orders_id_refund", json!({ "id": "1", "amount": 9.5, "why": "late&amount=900" })),
        ("shop_get_order", json!({ "id": "gone" })),
    ];

    let (results, output) = results_of(&shop(&api, json!({})), &calls);

    let sent = api.requests();
    assert_eq!(sent[0].target, "/v2/orders/a%20b%3Fc%23d?tag=x%26y%3Dz&tag=%C3%A9");
    assert_eq!((sent[0].header("x-trace"), sent[0].header("authorization")), ("7", "Bearer tok-91f3a7c2d4e5"));
    assert_eq!((sent[1].method.as_str(), &sent[1].body), ("PUT", &json!({ "count": 2, "parent": { "count": 1 } })));
    assert_eq!(sent[2].text, "amount=9.5&why=late%26amount%3D900");
    assert_has(&results[3], &["HTTP 404", "No such order"]);
    assert_lacks(json!([results, output]), "tok-91f3a7c2d4e5");
}

#[test]
fn a_value_is_never_a_new_segment_or_header_and_is_held_to_the_schema() {
    let api = api();
    let calls = [
        ("shop_get_order", json!({ "id": ".." })),
        ("shop_get_order", json!({ "id": "../admin" })),
        ("shop_get_order", json!({ "id": "" })),
        ("shop_get_order", json!({ "id": "1/refund" })),
        ("shop_get_order", json!({ "id": "1", "X-Trace": "a\r\nX-Admin: yes" })),
        ("shop_get_order", json!({ "id": "1", "Authorization": "Bearer mine" })),
        ("shop_replace_order", json!({ "id": "1", "count": 0 })),
        ("shop_replace_order", json!({ "id": "purge", "count": 1 })),
        ("shop_get_order", json!({ "id": "1", "filter": { "tag": "other" } })),
    ];

    let (_, output) = results_of(&shop(&api, json!({})), &calls);

    assert_eq!(crate::each(&output["tasks"][0]["tool_calls"], "ok"), json!(vec![false; 9]));
    assert!(api.requests().is_empty());
}

#[test]
fn a_broken_operation_is_skipped_by_name_and_the_rest_load() {
    let listed = |more| Ran::of(&mut crew(&shop(&api(), more), &["mcp", "list", "--json"])).exits(0).json();

    let all = listed(json!({}));

    assert_eq!(
        all["agents"][0]["tools"],
        json!(["shop_get_order", "shop_replace_order", "shop_post_orders_id_refund", "shop_purge"])
    );
    assert_has(&all["warnings"], &["`lost` (GET /broken)", "#/nowhere", "`torn`", "`upload` (POST /broken)"]);
    assert_eq!(listed(json!({ "read_only": true }))["agents"][0]["tools"], json!(["shop_get_order"]));
    let filtered = listed(json!({ "tool_filter": { "allowed_tool_names": ["replace_*"] } }));
    assert_eq!(filtered["agents"][0]["tools"], json!(["shop_replace_order"]));
}

#[test]
fn a_document_at_a_url_cannot_send_the_headers_elsewhere() {
    let elsewhere = api();
    let document = |servers: Value| {
        let document = json!({ "openapi": "3.1.0", "servers": servers, "paths": { "/ping": { "get": {} } } });
        MockModel::answering(move |_| Reply::json(200, document.clone()))
    };
    let call = |host: &MockModel| {
        let project = shop(host, json!({ "openapi": format!("{}/openapi.json", host.origin), "base_url": null }));
        Ran::of(&mut crew(&project, &["mcp", "call", "shop", "get_ping"]))
    };

    let own = document(json!([{ "url": "/api" }]));
    call(&own).exits(0);
    assert_eq!(own.last().target, "/api/ping");

    assert_has(call(&document(json!([{ "url": elsewhere.origin }]))).exits(1).stderr, &["set it as `base_url`"]);
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn what_is_no_openapi_3_document_says_so() {
    for (text, cause) in
        [("swagger: '2.0'", "Swagger 2"), ("<html>Docs</html>", "no OpenAPI 3"), ("a: b\n c: [", "shop.yaml:2")]
    {
        let project = shop(&api(), json!({}));
        project.write("shop.yaml", text);
        assert_has(Ran::of(&mut crew(&project, &["mcp", "list"])).exits(1).stdout, &["down", cause]);
    }
}

#[test]
fn the_page_that_shows_a_document_is_not_taken_for_yaml() {
    let site = MockModel::answering(|_| Reply::bytes("text/html", "<!DOCTYPE html>\n<script>a: b: c</script>".into()));
    let project = with_tools(json!({ "shop": { "openapi": format!("{}/docs", site.origin) } }));

    assert_has(Ran::of(&mut crew(&project, &["mcp", "list"])).exits(1).stdout, &["not the page that shows it"]);
}
